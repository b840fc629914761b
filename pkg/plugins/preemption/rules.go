package preemption

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/ebb-scheduler/ebb/internal/policy/preempt"
	"github.com/ebb-scheduler/ebb/pkg/victims"
)

// WithCheckers lets victimSearching.pluginCollections name these checkers. It
// is an option for ebb's scheduler command, or for upstream's once that has the plugin.
func WithCheckers(checkers ...victims.Checker) func(frameworkruntime.Registry) error {
	return withRules(preempt.Rules{Checkers: checkers})
}

// WithSorters does the same for sorting.plugins. The search cannot bound such a
// sorter's cost, so it tries every node that ties on the sorters before it.
func WithSorters(sorters ...victims.Sorter) func(frameworkruntime.Registry) error {
	return withRules(preempt.Rules{Sorters: sorters})
}

// argsWithRules carries further rules to a factory, whose signature is upstream's.
type argsWithRules struct {
	runtime.Object
	rules preempt.Rules
}

func withRules(added preempt.Rules) func(frameworkruntime.Registry) error {
	return func(registry frameworkruntime.Registry) error {
		factory := registry[Name]
		if factory == nil {
			return fmt.Errorf("add preemption rules: register the plugin %s first", Name)
		}
		registry[Name] = func(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
			args, rules := splitRules(object)
			return factory(ctx, argsWithRules{args, preempt.Rules{
				Checkers: slices.Concat(added.Checkers, rules.Checkers),
				Sorters:  slices.Concat(added.Sorters, rules.Sorters),
			}}, handle)
		}
		return nil
	}
}

func splitRules(object runtime.Object) (runtime.Object, preempt.Rules) {
	if both, ok := object.(argsWithRules); ok {
		return both.Object, both.rules
	}
	return object, preempt.Rules{}
}
