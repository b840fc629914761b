package configscheme

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Args returns what a plugin's factory was given, if it is a valid *T.
func Args[T any](object runtime.Object, validate func(*field.Path, *T) field.ErrorList) (*T, error) {
	args, ok := any(object).(*T)
	if !ok {
		return nil, fmt.Errorf("want args of type %s, got %T", reflect.TypeFor[T]().Name(), object)
	}
	return args, validate(field.NewPath("args"), args).ToAggregate()
}
