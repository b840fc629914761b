// Package config loads a KubeSchedulerConfiguration, v1 or v1beta3. It rewrites what files
// for older schedulers say into what does the same job today, and reports all that is wrong at once.
package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	configv1 "k8s.io/kube-scheduler/config/v1"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	schedulerconfigv1 "k8s.io/kubernetes/pkg/scheduler/apis/config/v1"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	kjson "sigs.k8s.io/json"

	"github.com/ebb-scheduler/ebb/apis/config/v1beta3"
	"github.com/ebb-scheduler/ebb/internal/kube"
)

const kind = "KubeSchedulerConfiguration"

// The client's rate limit where none is set. Upstream's 50 caps binding at 50 pods a second.
const (
	DefaultQPS   = 500
	DefaultBurst = 1000
)

// Default returns the configuration of a scheduler that was given no file.
func Default() (*schedulerconfig.KubeSchedulerConfiguration, error) {
	return complete(&configv1.KubeSchedulerConfiguration{})
}

// Load reads the file at path. See Parse.
func Load(path string, outOfTree frameworkruntime.Registry) (*schedulerconfig.KubeSchedulerConfiguration, []Warning, error) {
	data, err := kube.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	return Parse(data, outOfTree)
}

// Parse decodes, migrates, defaults and validates a file for a scheduler with
// upstream's plugins and those in outOfTree. With an error it still returns
// the warnings and, if the file could be decoded, a result that is not fit to run on.
func Parse(data []byte, outOfTree frameworkruntime.Registry) (*schedulerconfig.KubeSchedulerConfiguration, []Warning, error) {
	file, decodeErr := decode(data)
	if file == nil {
		return nil, nil, decodeErr
	}
	warnings, nameErrs := checkPluginNames(file, outOfTree)
	warnings = append(warnings, Migrate(file)...)
	cfg, err := complete(file)
	if err != nil {
		return nil, warnings, err
	}
	return cfg, warnings, errors.Join(decodeErr, nameErrs.ToAggregate(), validate(cfg))
}

// Encode returns a configuration as a v1 file.
func Encode(cfg *schedulerconfig.KubeSchedulerConfiguration) ([]byte, error) {
	return runtime.Encode(scheme.Codecs.EncoderForVersion(strictSerializer(runtime.ContentTypeYAML), configv1.SchemeGroupVersion), cfg)
}

func strictSerializer(mediaType string) runtime.Serializer {
	info, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), mediaType)
	return info.StrictSerializer
}

// decode also returns the file if the only errors are unknown fields.
func decode(data []byte) (*configv1.KubeSchedulerConfiguration, error) {
	document, err := onlyDocument(data)
	if err != nil {
		return nil, err
	}
	var meta metav1.TypeMeta
	if err := json.Unmarshal(document, &meta); err != nil {
		return nil, fmt.Errorf("the file is not a %s: %w", kind, err)
	}
	if meta.Kind != kind {
		return nil, field.NotSupported(field.NewPath("kind"), meta.Kind, []string{kind})
	}
	if v1, beta := configv1.SchemeGroupVersion.String(), v1beta3.SchemeGroupVersion.String(); meta.APIVersion != v1 && meta.APIVersion != beta {
		return nil, field.NotSupported(field.NewPath("apiVersion"), meta.APIVersion, []string{v1, beta})
	}

	file := &configv1.KubeSchedulerConfiguration{}
	decoder := strictSerializer(runtime.ContentTypeJSON)
	_, _, fileErr := decoder.Decode(document, nil, file)
	if fileErr != nil && !runtime.IsStrictDecodingError(fileErr) {
		return nil, fileErr
	}
	argsErr := file.DecodeNestedObjects(argsDecoder{runtime.WithoutVersionDecoder{Decoder: decoder}})
	if argsErr != nil && !runtime.IsStrictDecodingError(argsErr) {
		return nil, errors.Join(fileErr, argsErr)
	}
	return file, errors.Join(fileErr, argsErr)
}

// argsDecoder takes omitted arguments for empty ones, as upstream's YAML decoder does.
type argsDecoder struct{ runtime.Decoder }

func (d argsDecoder) Decode(data []byte, kind *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if len(data) == 0 {
		data = []byte("{}")
	}
	return d.Decoder.Decode(data, kind, into)
}

// complete defaults a migrated file and converts it to the form the scheduler runs on.
func complete(file *configv1.KubeSchedulerConfiguration) (*schedulerconfig.KubeSchedulerConfiguration, error) {
	if client := &file.ClientConnection; client.QPS == 0 {
		client.QPS = DefaultQPS
		client.Burst = cmp.Or(client.Burst, DefaultBurst)
	}
	schedulerconfigv1.SetObjectDefaults_KubeSchedulerConfiguration(file)

	cfg := &schedulerconfig.KubeSchedulerConfiguration{}
	if err := scheme.Scheme.Convert(file, cfg, nil); err != nil {
		return nil, err
	}
	cfg.APIVersion = configv1.SchemeGroupVersion.String()
	return cfg, nil
}

// onlyDocument returns the one document that is not empty, as JSON. Upstream would
// take the first, and silently drop any other.
func onlyDocument(data []byte) ([]byte, error) {
	documents, err := kube.Documents(data)
	if err := cmp.Or(err, kube.CheckNothingDropped(data, len(documents))); err != nil {
		return nil, err
	}
	if len(documents) != 1 {
		return nil, fmt.Errorf("the file holds %d YAML documents; it must hold exactly one %s", len(documents), kind)
	}
	// Encoding it anew turns 2.0 into 2, which a field for whole numbers takes.
	var value any
	repeated, err := kjson.UnmarshalStrict(documents[0], &value)
	if err := errors.Join(append(repeated, err)...); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}
