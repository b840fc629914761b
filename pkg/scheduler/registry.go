package scheduler

import (
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/ebb-scheduler/ebb/internal/qos"
	"github.com/ebb-scheduler/ebb/pkg/plugins/balanced"
	"github.com/ebb-scheduler/ebb/pkg/plugins/coscheduling"
	"github.com/ebb-scheduler/ebb/pkg/plugins/fit"
	"github.com/ebb-scheduler/ebb/pkg/plugins/launcher"
	"github.com/ebb-scheduler/ebb/pkg/plugins/overcommit"
	"github.com/ebb-scheduler/ebb/pkg/plugins/preemption"
	"github.com/ebb-scheduler/ebb/pkg/plugins/topology"
)

// newRegistry returns ebb's plugins, and those that another build adds.
func newRegistry(classifier qos.Classifier, extra []app.Option) (frameworkruntime.Registry, error) {
	registry := frameworkruntime.Registry{
		coscheduling.Name: coscheduling.New,
		launcher.Name:     launcher.New,
		fit.Name:          fit.Factory(classifier),
		balanced.Name:     balanced.Factory(classifier),
		topology.Name:     topology.Factory(classifier),
		overcommit.Name:   overcommit.New,
		preemption.Name:   preemption.Factory(classifier),
	}
	for _, register := range extra {
		if err := register(registry); err != nil {
			return nil, err
		}
	}
	return registry, nil
}
