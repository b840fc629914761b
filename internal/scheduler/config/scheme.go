package config

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	schedulerconfigv1 "k8s.io/kubernetes/pkg/scheduler/apis/config/v1"

	"github.com/ebb-scheduler/ebb/apis/config"
	"github.com/ebb-scheduler/ebb/apis/config/v1beta3"
)

// Upstream decodes with global schemes, so importing this package is the only way
// to teach ebb's arguments and v1beta3 to a build that uses upstream's command.
func init() {
	// The first decodes files; the second defaults and converts the arguments in them.
	for _, s := range []*runtime.Scheme{scheme.Scheme, schedulerconfigv1.GetPluginArgConversionScheme()} {
		utilruntime.Must(config.AddToScheme(s))
		utilruntime.Must(v1beta3.AddToScheme(s))
	}

}

// Args returns what a plugin's factory was given, if it is a valid *T.
func Args[T any](object runtime.Object, validate func(*field.Path, *T) field.ErrorList) (*T, error) {
	args, ok := any(object).(*T)
	if !ok {
		return nil, fmt.Errorf("want args of type %s, got %T", reflect.TypeFor[T]().Name(), object)
	}
	return args, validate(field.NewPath("args"), args).ToAggregate()
}

// ArgsIn returns a profile's args of type T, or nil if it has none.
func ArgsIn[T any](profile schedulerconfig.KubeSchedulerProfile) *T {
	for _, plugin := range profile.PluginConfig {
		if args, ok := any(plugin.Args).(*T); ok {
			return args
		}
	}
	return nil
}
