package performance

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/procfs"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/ebb-scheduler/ebb/test/framework/cluster"
)

// The contenders' names.
const (
	Stock = "stock"
	Ebb   = "ebb"
)

const (
	// schedulerName is the chart's, and the stock profile takes it too.
	schedulerName = "ebb-scheduler"
	stockConfig   = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles: [{schedulerName: ` + schedulerName + `}]
`
	rateLimit = "clientConnection: {qps: 10000, burst: 10000}\n"
	leaseName = "bench"
)

// A contender is a scheduler to measure.
type contender struct {
	name    string
	options cluster.SchedulerOptions
	// readsReports is whether it takes lent capacity from CustomNodeResources, and not from Nodes.
	readsReports bool
}

// contenders returns the schedulers that the options ask for. Both inherit this
// program's environment, and differ only in program and profile unless the options add to ebb's.
func (o Options) contenders(ctx context.Context) ([]contender, error) {
	var all []contender
	if o.Only != Ebb {
		program, err := programOr(ctx, o.StockProgram, "bin/test/stock-scheduler")
		if err != nil {
			return nil, err
		}
		all = append(all, contender{name: Stock, options: cluster.SchedulerOptions{Program: program, Config: stockConfig + rateLimit}})
	}
	if o.Only != Stock {
		program, programErr := programOr(ctx, o.EbbProgram, "bin/kube-scheduler")
		config, configErr := chartConfig()
		if err := errors.Join(programErr, configErr); err != nil {
			return nil, err
		}
		options := cluster.SchedulerOptions{Program: program, Config: config + rateLimit, Flags: o.EbbFlags, Env: o.EbbEnv}
		all = append(all, contender{name: Ebb, options: options, readsReports: true})
	}
	return all, nil
}

func programOr(ctx context.Context, path, target string) (string, error) {
	if path != "" {
		return filepath.Abs(path)
	}
	return cluster.Program(ctx, target)
}

// chartConfig returns the config file that the chart renders from its default values.
func chartConfig() (string, error) {
	const path = "manifests/plain/ebb.yaml"
	text, err := cluster.ReadFile(path)
	if err != nil {
		return "", err
	}
	for decoder := utilyaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var object v1.ConfigMap
		if err := decoder.Decode(&object); err != nil {
			return "", fmt.Errorf("find the scheduler's config in %s: %w", path, err)
		}
		if object.Kind == "ConfigMap" && object.Name == schedulerName {
			return object.Data["config.yaml"], nil
		}
	}
}

// startStandby runs a scheduler while another holds its lease, and returns once
// it has read the cluster. It schedules nothing until promote.
func (s *stage) startStandby(ctx context.Context, c contender) (*cluster.Scheduler, error) {
	leases := s.client.CoordinationV1().Leases(metav1.NamespaceSystem)
	if err := leases.Delete(ctx, leaseName, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	_, err := leases.Create(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: leaseName},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new(leaseName), LeaseDurationSeconds: new(int32(3600))},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	options := c.options
	options.Flags = append([]string{
		"--leader-elect=true", "--leader-elect-resource-namespace=" + metav1.NamespaceSystem, "--leader-elect-resource-name=" + leaseName,
		// It takes over soon, and does not step down when the API server is slow.
		"--leader-elect-retry-period=500ms", "--leader-elect-renew-deadline=5m", "--leader-elect-lease-duration=10m",
	}, options.Flags...)
	return s.StartScheduler(ctx, options)
}

// promote gives up the lease, and returns when the scheduler took it.
func (s *stage) promote(ctx context.Context, scheduler *cluster.Scheduler) (since time.Time, err error) {
	leases := s.client.CoordinationV1().Leases(metav1.NamespaceSystem)
	if err := leases.Delete(ctx, leaseName, metav1.DeleteOptions{}); err != nil {
		return since, err
	}
	err = scheduler.WaitUntil(ctx, func(ctx context.Context) error {
		lease, err := leases.Get(ctx, leaseName, metav1.GetOptions{})
		if err == nil {
			since = lease.Spec.AcquireTime.Time
		}
		return err
	})
	return since, err
}

// usage is what a process has cost since it started, as the kernel counts it.
type usage struct {
	cpu       time.Duration
	peakBytes uint64
}

func usageOf(p *cluster.Process) (usage, error) {
	proc, err := procfs.NewProc(p.PID())
	if err != nil {
		return usage{}, err
	}
	stat, statErr := proc.Stat()
	status, statusErr := proc.NewStatus()
	return usage{cpu: seconds(stat.CPUTime()), peakBytes: status.VmHWM}, errors.Join(statErr, statusErr)
}

// counters are what a scheduler's metrics say of its life so far.
type counters struct {
	algorithm time.Duration
	attempts  int
	// hits and fallbacks, by reason, are the fast path's.
	hits      int
	fallbacks map[string]int
}

func countersOf(ctx context.Context, scheduler *cluster.Scheduler) (counters, error) {
	page, err := scheduler.Get(ctx, "/metrics")
	if err != nil {
		return counters{}, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(page))
	if err != nil {
		return counters{}, err
	}
	c := counters{fallbacks: map[string]int{}}
	for _, series := range families["scheduler_scheduling_algorithm_duration_seconds"].GetMetric() {
		c.algorithm += seconds(series.GetHistogram().GetSampleSum())
		c.attempts += int(series.GetHistogram().GetSampleCount())
	}
	for _, series := range families["ebb_fastpath_hits_total"].GetMetric() {
		c.hits += int(series.GetCounter().GetValue())
	}
	for _, series := range families["ebb_fastpath_fallbacks_total"].GetMetric() {
		for _, label := range series.GetLabel() {
			if label.GetName() == "reason" {
				c.fallbacks[label.GetValue()] += int(series.GetCounter().GetValue())
			}
		}
	}
	return c, nil
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
