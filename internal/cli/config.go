package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"sigs.k8s.io/yaml"

	"github.com/ebb-scheduler/ebb/internal/cli/snapshot"
	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config"
	"github.com/ebb-scheduler/ebb/internal/scheduler/registry"
)

// Where the chart keeps the scheduler's config and QoS flags.
const (
	chartConfigMap = "ebb-system/ebb-scheduler"
	configKey      = "config.yaml"
	qosFlagsKey    = "qos-flags.yaml"
)

var chartLabels = labels.Set{"app.kubernetes.io/name": "ebb", "app.kubernetes.io/component": "scheduler"}

var errNoConfigMap = errors.New("found no ConfigMap of ebb's chart; give the scheduler's config with --config FILE")

// A configSource finds how the scheduler is configured.
type configSource struct {
	configFile, configMap string
}

// configured is a scheduler's configuration.
type configured struct {
	config     *schedulerconfig.KubeSchedulerConfiguration
	classifier qos.Classifier
	notes      []string
}

func (s *configSource) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.configFile, "config", "", "The scheduler's config file. Default: the one in the chart's ConfigMap.")
	utilruntime.Must(cmd.MarkFlagFilename("config", "yaml", "yml", "json"))
	s.addConfigMapFlag(cmd)
}

func (s *configSource) addConfigMapFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.configMap, "configmap", "", "The chart's ConfigMap, as NAMESPACE/NAME. Default: "+chartConfigMap+", else the only one with the chart's labels.")
}

func (s *configSource) load(ctx context.Context, from *clusterSource) (*configured, error) {
	if s.configFile != "" {
		classifier, err := from.qos.Classifier(klog.FromContext(ctx))
		if err != nil {
			return nil, err
		}
		return loadFile(s.configFile, classifier)
	}

	configMap, err := s.findConfigMap(ctx, from)
	if err != nil {
		return nil, err
	}
	classifier, err := classifierOf(ctx, configMap, from.qos)
	if err != nil {
		return nil, err
	}
	config, _, err := config.Parse([]byte(configMap.Data[configKey]), registry.New(classifier))
	if err != nil {
		return nil, fmt.Errorf("ConfigMap %s, key %s: %w", snapshot.NameOf(configMap), configKey, err)
	}
	return newConfigured(config, classifier), nil
}

func loadFile(path string, classifier qos.Classifier) (*configured, error) {
	config, _, err := config.Load(path, registry.New(classifier))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return newConfigured(config, classifier), nil
}

func newConfigured(config *schedulerconfig.KubeSchedulerConfiguration, classifier qos.Classifier) *configured {
	c := &configured{config: config, classifier: classifier}
	if len(config.Extenders) > 0 {
		c.notes = append(c.notes, "the config's extenders were not asked, and may turn down more nodes")
	}
	return c
}

func (s *configSource) findConfigMap(ctx context.Context, from *clusterSource) (*v1.ConfigMap, error) {
	wanted := cmp.Or(s.configMap, chartConfigMap)
	namespace, name, ok := strings.Cut(wanted, "/")
	if !ok || namespace == "" || name == "" {
		return nil, fmt.Errorf("--configmap is %q; write NAMESPACE/NAME", wanted)
	}
	client := from.fetcher.Client.CoreV1()
	configMap, err := client.ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf(`permission denied: grant "get" on the ConfigMap %s, or give --config FILE`, wanted)
	case !apierrors.IsNotFound(err) || s.configMap != "":
		return configMap, err
	}

	list, err := client.ConfigMaps(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: chartLabels.String()})
	if apierrors.IsForbidden(err) {
		return nil, fmt.Errorf(`%w, or name it with --configmap (looking for it needs "list" on configmaps)`, errNoConfigMap)
	} else if err != nil {
		return nil, err
	}
	switch len(list.Items) {
	case 0:
		return nil, errNoConfigMap
	case 1:
		return &list.Items[0], nil
	default:
		return nil, fmt.Errorf("ebb's chart is installed %d times; choose one, as with --configmap %s", len(list.Items), snapshot.NameOf(&list.Items[0]))
	}
}

// classifierOf reads levels as the installed scheduler does, unless the command line has QoS flags of its own.
func classifierOf(ctx context.Context, configMap *v1.ConfigMap, flags qos.Flags) (qos.Classifier, error) {
	if configMap != nil && flags.IsZero() {
		var args []string
		set := pflag.NewFlagSet("", pflag.ContinueOnError)
		flags.AddTo(set)
		err := yaml.Unmarshal([]byte(configMap.Data[qosFlagsKey]), &args)
		if err = cmp.Or(err, set.Parse(args)); err != nil {
			return qos.Classifier{}, fmt.Errorf("ConfigMap %s, key %s: %w", snapshot.NameOf(configMap), qosFlagsKey, err)
		}
	}
	return flags.Classifier(klog.FromContext(ctx))
}
