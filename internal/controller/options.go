package controller

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Options are the command line.
type Options struct {
	kubeconfig                    string
	qps                           float32
	burst                         int
	leaderElect                   bool
	leaseName, leaseNamespace     string
	metricsAddress, probeAddress  string
	podGroups, volcano, baselines bool
	elasticQuotas                 bool
	workloadResources             []string
	resyncPeriod                  time.Duration
}

// AddFlags adds the flags, and sets their defaults.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "Path of a kubeconfig. Without one, the pod's ServiceAccount is used.")
	flags.Float32Var(&o.qps, "kube-api-qps", 100, "Most requests a second to the API server, for each kind of object.")
	flags.IntVar(&o.burst, "kube-api-burst", 200, "Most requests at once above --kube-api-qps.")
	flags.BoolVar(&o.leaderElect, "leader-elect", true, "Write only while holding a lease, so that several replicas can run.")
	flags.StringVar(&o.leaseName, "leader-elect-resource-name", "ebb-controller", "Name of the lease.")
	flags.StringVar(&o.leaseNamespace, "leader-elect-resource-namespace", "", "Namespace of the lease. Default: the kubeconfig's, or the pod's own.")
	flags.StringVar(&o.metricsAddress, "metrics-bind-address", ":8080", `Where to serve /metrics over HTTP, or "0" for nowhere.`)
	flags.StringVar(&o.probeAddress, "health-probe-bind-address", ":8081", `Where to serve /healthz and /readyz, or "0" for nowhere.`)
	flags.BoolVar(&o.podGroups, "pod-groups", true, "Write the status of PodGroups. Turn it off where scheduler-plugins' controller runs.")
	flags.BoolVar(&o.volcano, "volcano-pod-groups", false, "Move Volcano's PodGroups from Pending to Inqueue. Turn it on only where Volcano's scheduler does not run.")
	flags.BoolVar(&o.elasticQuotas, "elastic-quotas", false, "Write the status of ElasticQuotas, and record their last valid min. Leave it off where scheduler-plugins' controller runs.")
	flags.BoolVar(&o.baselines, "baselines", true, "Publish baselines. Turn it off where Katalyst's SPD controller runs.")
	flags.StringSliceVar(&o.workloadResources, "spd-workload-resources",
		[]string{"deployments.v1.apps", "statefulsets.v1.apps", "replicasets.v1.apps", "daemonsets.v1.apps", "jobs.v1.batch"},
		"The workloads that a ServiceProfileDescriptor may target, each as resource.version.group.")
	flags.DurationVar(&o.resyncPeriod, "spd-resync-period", 30*time.Second, "How often baselines are worked out again without any change.")
}

// validate also returns the workload resources.
func (o *Options) validate() (workloads []schema.GroupVersionResource, _ error) {
	var errs []error
	if o.resyncPeriod <= 0 {
		errs = append(errs, fmt.Errorf("--spd-resync-period is %s; it must be positive", o.resyncPeriod))
	}
	if o.qps <= 0 || o.burst <= 0 {
		errs = append(errs, errors.New("--kube-api-qps and --kube-api-burst must be positive"))
	}
	for _, text := range o.workloadResources {
		if resource, _ := schema.ParseResourceArg(text); resource != nil && resource.Resource != "" && resource.Version != "" {
			workloads = append(workloads, *resource)
		} else {
			errs = append(errs, fmt.Errorf("--spd-workload-resources has %q; write resource.version.group, such as deployments.v1.apps", text))
		}
	}
	return workloads, errors.Join(errs...)
}
