package agent

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/agent/capacity"
	"github.com/ebb-scheduler/ebb/internal/agent/eviction/builtin"
	"github.com/ebb-scheduler/ebb/internal/agent/eviction/manager"
	"github.com/ebb-scheduler/ebb/internal/agent/flagvalue"
	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// Options are the agent's flags.
type Options struct {
	nodeName, kubeconfig, metricsAddress string

	cgroupRoot, procRoot, sysRoot     string
	podResourcesSocket, kubeletConfig string
	kubeletHost, kubeletCA, nriSocket string
	samplePeriod                      time.Duration

	dryRun, enforceLimits   bool
	warmUp, heartbeatPeriod time.Duration
	policy                  capacity.Policy
	pace                    capacity.Pace
	ceiling                 capacity.Ceiling
	cpuIdle, memoryGuard    bool

	pluginDir            string
	strictAuthentication bool
	eviction             manager.Config
	builtin              builtin.Config
	qos                  qos.Flags
}

// AddFlags registers the flags and sets their defaults.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	fs := flagvalue.Set{FlagSet: flags}
	fs.StringVar(&o.nodeName, "node-name", os.Getenv("NODE_NAME"), "Name of this node. Defaults to $NODE_NAME.")
	fs.StringVar(&o.kubeconfig, "kubeconfig", "", "Path of a kubeconfig. Without one, the pod's ServiceAccount is used.")
	fs.StringVar(&o.metricsAddress, "metrics-bind-address", ":9460", "Address for /metrics, /healthz and /livez. If empty, they are not served.")

	fs.StringVar(&o.cgroupRoot, "cgroup-root", "/sys/fs/cgroup", "Where the node's cgroup file system is mounted.")
	fs.StringVar(&o.procRoot, "proc-root", "/proc", "Where proc is mounted.")
	fs.StringVar(&o.sysRoot, "sys-root", "/sys", "Where sysfs is mounted.")
	fs.StringVar(&o.podResourcesSocket, "pod-resources-socket", "/var/lib/kubelet/pod-resources/kubelet.sock", "The kubelet's pod-resources socket.")
	fs.StringVar(&o.kubeletConfig, "kubelet-config", "/var/lib/kubelet/config.yaml", "The kubelet's configuration file, for as long as its /configz has not answered.")
	fs.StringVar(&o.kubeletHost, "kubelet-host", "", "This node's address, at which the kubelet is asked for its /configz. If empty, it is not asked.")
	fs.StringVar(&o.kubeletCA, "kubelet-certificate-authority", "", "File of the authority that signed the kubelet's certificate. If empty, the certificate is not checked.")
	fs.StringVar(&o.nriSocket, "nri-socket", "", "The container runtime's NRI socket, through which containers are limited before they start. If empty, it is not used.")
	// With the longest heartbeat period, a longer one could let the offer go stale.
	fs.DurationIn(&o.samplePeriod, "sample-period", 5*time.Second, 10*time.Millisecond, 2*time.Minute, "Time between two samples.")

	fs.BoolVar(&o.dryRun, "dry-run", false, "Offer nothing, and publish what the offer would be. Evict, taint and limit nothing.")
	fs.BoolVar(&o.enforceLimits, "enforce-reclaimed-limits", true, "Write reclaimed pods' limits to their cgroups. Idle priority, the CPU ceiling and the memory guard need it too.")
	fs.BoolVar(&o.cpuIdle, "reclaimed-cpu-idle", true, "Give reclaimed pods idle priority for the CPUs.")
	fs.BoolVar(&o.memoryGuard, "memory-guard", true, "Kill reclaimed pods on the node when memory runs out too fast for an eviction.")
	fs.IntIn(&o.ceiling.MarginPercent, "reclaim-cpu-ceiling-margin-percent", 5, -100, 100, "Throttle reclaimed pods when CPU use would be this far above --reclaim-cpu-threshold-percent. If negative, they are never throttled.")
	fs.FloatIn(&o.ceiling.PressurePercent, "reclaim-cpu-pressure-percent", 10, 0, 100, "Throttle them also while an online pod waits for a CPU more than this percentage of the time. 0 turns that off.")
	fs.DurationIn(&o.warmUp, "node-warm-up", 0, 0, flagvalue.Unbounded, "How long a new or uncordoned node lends nothing.")
	fs.DurationIn(&o.heartbeatPeriod, "heartbeat-period", time.Minute, 10*time.Millisecond, 2*time.Minute, "Time between two heartbeats. The scheduler drops an offer after 5 minutes without one.")
	fs.IntIn(&o.policy.CPUPercent, "reclaim-cpu-threshold-percent", 60, 0, 100, "Lend CPU until this percentage of the Node's allocatable is in use.")
	fs.IntIn(&o.policy.MemoryPercent, "reclaim-memory-threshold-percent", 65, 0, 100, "Lend memory until this percentage of the Node's allocatable is in use.")
	fs.DurationIn(&o.policy.Window, "headroom-reporter-sliding-window-time", 5*time.Minute, 10*time.Millisecond, 24*time.Hour, "How long a peak of use keeps the offer down.")
	fs.DurationIn(&o.pace.RisePeriod, "headroom-reporter-sync-period", 30*time.Second, 0, flagvalue.Unbounded, "How long an offer stands before it may rise.")
	fs.Pairs("headroom-reporter-sliding-window-min-step", "cpu=0.3,memory=300Mi", "Smallest change of the offer that is published.", setStep(&o.pace.MinStep))
	fs.Pairs("headroom-reporter-sliding-window-max-step", "cpu=4,memory=5Gi", "Largest rise of the offer in one step.", setStep(&o.pace.MaxStep))

	fs.StringVar(&o.pluginDir, "plugin-registration-dir", "/var/lib/katalyst/plugin-socks", "Folder for the sockets of out-of-tree eviction plugins. If empty, there are none.")
	fs.BoolVar(&o.strictAuthentication, "strict-authentication", false, "Admit only the out-of-tree plugins whose token may register them.")
	o.eviction.AddFlags(fs)
	o.builtin.AddFlags(fs)
	o.qos.AddTo(flags)
}

func setStep(step *resources.Amounts) func(name, value string) error {
	return func(name, value string) error {
		q, err := resources.ParseQuantity(value)
		if err != nil || q.Sign() < 0 {
			return errors.New("the value must be a quantity, and not negative")
		}
		for _, r := range resources.Kinds() {
			if v1.ResourceName(name) == r.Native() {
				step.Set(r, resources.NativeAmounts(v1.ResourceList{r.Native(): q}).Get(r))
				return nil
			}
		}
		return errors.New("the key must be cpu or memory")
	}
}

// isolates reports whether the agent may write to cgroups.
func (o *Options) isolates() bool { return o.enforceLimits && !o.dryRun }

// effectiveCeiling is off where it cannot be written.
func (o *Options) effectiveCeiling() capacity.Ceiling {
	if !o.isolates() {
		return capacity.Ceiling{MarginPercent: -1}
	}
	return o.ceiling
}

// validate checks what no single flag can.
func (o *Options) validate() error {
	var errs []error
	if o.nodeName == "" {
		errs = append(errs, errors.New("--node-name or $NODE_NAME is required"))
	}
	for _, r := range resources.Kinds() {
		if o.pace.MaxStep.Get(r) < max(1, o.pace.MinStep.Get(r)) {
			errs = append(errs, fmt.Errorf("--headroom-reporter-sliding-window-max-step: %s must be above 0, and at least the min step", r.Native()))
		}
	}
	return errors.Join(errs...)
}
