package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/ebb-scheduler/ebb/internal/adopt"
	"github.com/ebb-scheduler/ebb/internal/cli/output"
	"github.com/ebb-scheduler/ebb/internal/manifest"
)

const maxConvertBytes = 16 << 20

type convertOptions struct {
	*globals
	files     []string
	recursive bool
	all       bool
	output    string
	rewrite   adopt.Options
}

func newConvertCommand(g *globals) *cobra.Command {
	o := &convertOptions{globals: g}
	cmd := &cobra.Command{
		Use:   "convert -f FILE",
		Short: "Print manifests with their pods moved onto lent capacity",
		Long: `Print manifests with their pods moved onto lent capacity.

Each pod or pod template with the label ` + adopt.Label + `: "true" is rewritten as
the chart's admission policy would rewrite it. Other objects pass through.
No cluster is contacted, and no file is changed. The input may be up to 16 MiB.`,
		Example: `  # Run a Job on lent capacity, whether or not it has the label
  kubectl ebb convert --all -f job.yaml | kubectl create -f -

  # Convert the labelled workloads of a whole application
  kubectl kustomize . | kubectl ebb convert -f - > rendered.yaml`,
		RunE: func(_ *cobra.Command, args []string) error {
			if err := o.validate(args); err != nil {
				return err
			}
			return o.run()
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVarP(&o.files, "filename", "f", nil, "Files or folders of manifests, or - for standard input.")
	flags.BoolVarP(&o.recursive, "recursive", "R", false, "Also read the folders within a folder.")
	flags.BoolVar(&o.all, "all", false, "Add the label to every pod and template that lacks it, and so convert them all.")
	flags.StringVarP(&o.output, "output", "o", "yaml", "Output format: yaml or json.")
	flags.StringSliceVar(&o.rewrite.SchedulerNames, "scheduler-name", []string{adopt.DefaultSchedulerName},
		"The names of ebb's profiles. A pod that names none of them gets the first.")
	flags.StringVar(&o.rewrite.PriorityClass, "priority-class", adopt.DefaultPriorityClass,
		"The PriorityClass for pods that name none. If empty, none is set.")
	cobra.CheckErr(errors.Join(
		cmd.MarkFlagFilename("filename", "json", "yaml", "yml"),
		cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"yaml", "json"}, cobra.ShellCompDirectiveNoFileComp)),
	))
	return cmd
}

func (o *convertOptions) validate(args []string) error {
	if len(o.files) == 0 || len(args) > 0 {
		return errors.New("name the manifests with -f FILE, or -f - for standard input")
	}
	if o.output != "yaml" && o.output != "json" {
		return fmt.Errorf("--output: %q must be yaml or json", o.output)
	}
	for _, name := range o.rewrite.SchedulerNames {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return fmt.Errorf("--scheduler-name: %q is not a name such as %s", name, adopt.DefaultSchedulerName)
		}
	}
	if name := o.rewrite.PriorityClass; name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("--priority-class: %q is not a name such as %s", name, adopt.DefaultPriorityClass)
	}
	return nil
}

func (o *convertOptions) run() error {
	objects, err := manifest.Reader{Stdin: o.In, Recursive: o.recursive, MaxBytes: maxConvertBytes}.Read(o.files...)
	if err != nil {
		return err
	}
	if len(objects) == 0 {
		return errors.New("the input has no objects")
	}
	converted := make([]unstructured.Unstructured, len(objects))
	var errs []error
	for i, object := range objects {
		content, err := o.convert(object)
		if err == nil {
			err = utiljson.Unmarshal(content, &converted[i].Object)
			converted[i].SetGroupVersionKind(object.GroupVersionKind())
		}
		errs = append(errs, err)
	}
	// With any error nothing is printed, or a pipe would apply half the input.
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return o.print(converted)
}

// convert returns the object's JSON, changed only where the rewrite changes it.
func (o *convertOptions) convert(object manifest.Object) ([]byte, error) {
	workload, err := object.Workload()
	if err != nil {
		return nil, err
	}
	if workload == nil {
		if bytes.Contains(object.JSON, []byte(`"`+adopt.Label+`"`)) {
			o.leave(object, "only the pod templates of Kubernetes' own workload kinds are converted")
		}
		return object.JSON, nil
	}
	if reason := o.reasonToLeave(workload); reason != "" {
		o.leave(object, reason)
		return object.JSON, nil
	}

	// Charts often write a pull secret with no name. The API server takes it, but
	// a patch cannot be worked out over it. The source keeps its own list.
	workload.PodSpec.ImagePullSecrets = nil
	before, err := json.Marshal(workload.Object)
	if err != nil {
		return nil, object.Wrap(err)
	}
	metav1.SetMetaDataLabel(workload.PodMeta, adopt.Label, "true")
	if err := o.rewrite.Rewrite(workload.PodMeta, workload.PodSpec); err != nil {
		return nil, object.Wrap(err)
	}
	content, err := applyChange(object.JSON, before, workload)
	if err != nil {
		return nil, object.Wrap(err)
	}
	return content, nil
}

// applyChange patches the source with what has changed in the workload since
// before. Printing the workload itself would add empty fields and respell others.
func applyChange(source, before []byte, workload *manifest.Workload) ([]byte, error) {
	after, err := json.Marshal(workload.Object)
	if err != nil {
		return nil, err
	}
	patch, err := strategicpatch.CreateTwoWayMergePatch(before, after, workload.Object)
	if err != nil {
		return nil, err
	}
	return strategicpatch.StrategicMergePatch(source, patch, workload.Object)
}

func (o *convertOptions) reasonToLeave(workload *manifest.Workload) string {
	value, hasLabel := workload.PodMeta.Labels[adopt.Label]
	switch {
	case !hasLabel && !o.all:
		return fmt.Sprintf(`add %s: "true" to %s, or pass --all`, adopt.Label, workload.PodPath.Child("metadata", "labels"))
	case hasLabel && !adopt.Labelled(workload.PodMeta):
		return fmt.Sprintf(`its label %s is %q, not "true"`, adopt.Label, value)
	default:
		return adopt.Exemption(workload.PodMeta)
	}
}

func (o *convertOptions) leave(object manifest.Object, reason string) {
	fmt.Fprintln(o.ErrOut, output.Printable(fmt.Sprintf("%s: not converted: %s", object, reason)))
}

func (o *convertOptions) print(objects []unstructured.Unstructured) error {
	var printer printers.ResourcePrinter = &printers.YAMLPrinter{}
	if o.output == "json" {
		printer = &printers.JSONPrinter{}
		if len(objects) > 1 {
			list := &unstructured.UnstructuredList{Items: objects}
			list.SetAPIVersion("v1")
			list.SetKind("List")
			return printer.PrintObj(list, o.Out)
		}
	}
	for i := range objects {
		if err := printer.PrintObj(&objects[i], o.Out); err != nil {
			return err
		}
	}
	return nil
}
