package configscheme

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
)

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
