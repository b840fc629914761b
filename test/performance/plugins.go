package performance

import (
	"context"
	"fmt"
	"time"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"

	"github.com/ebb-scheduler/ebb/internal/scheduler/config/profile"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/workload"
)

// optionalPlugins compares ebb with itself, without and with CapacityScheduling and LoadAwareScheduling.
const optionalPlugins = "plugins"

func (c contender) withOptionalPlugins() (contender, error) {
	var config configv1.KubeSchedulerConfiguration
	if err := yaml.Unmarshal([]byte(c.options.Config), &config); err != nil {
		return c, err
	}
	// As the chart turns them on.
	enabled := &config.Profiles[0].Plugins.MultiPoint.Enabled
	*enabled = append(*enabled, configv1.Plugin{Name: profile.Capacity}, configv1.Plugin{Name: profile.LoadAware})
	config.Profiles[0].PluginConfig = append(config.Profiles[0].PluginConfig, configv1.PluginConfig{
		Name: profile.LoadAware, Args: runtime.RawExtension{Raw: []byte(`{"usageThresholds": {"cpu": 0, "memory": 0}, "filterExpiredNodeMetrics": false}`)},
	})
	text, err := yaml.Marshal(config)
	c.options.Config = string(text)
	return c, err
}

func (o Options) addPlugins(ctx context.Context, p plan, without contender) error {
	with, err := without.withOptionalPlugins()
	if err != nil {
		return err
	}
	with.name = "with both"

	sc := p.teams()
	rows, err := o.takeTurns(ctx, optionalPlugins, sc, []contender{without, with})
	if err != nil {
		return err
	}
	say(o.Out, "\n%s: sharing and load-aware scheduling on the trace, %d nodes, %d pods queued", optionalPlugins, len(sc.nodes), len(sc.queued))
	return compare(o.Out, rows, figures{cpu: 1.5})
}

// teams deals the trace's pods out to 20 namespaces, and has each node report its load.
func (p plan) teams() *scene {
	const teams = 20
	sc := p.traceOn(5000)
	sc.report = func(node workload.Node, percent int64) *nodev1alpha1.CustomNodeResource {
		// The heartbeat is ahead, so that it lasts for both turns.
		return objects.WithLoad(lendingReport(node, percent), time.Now().Add(4*time.Minute), objects.Native("500m", "1Gi"), nil)
	}
	for i, pod := range sc.queued {
		pod.Namespace = teamName(i % teams)
	}
	sc.addTeams(teams)
	return sc
}

func teamName(i int) string { return fmt.Sprint("team-", i) }

func (sc *scene) addTeams(count int) {
	for i := range count {
		sc.others = append(sc.others, func(ctx context.Context, c kubernetes.Interface) error {
			_, err := c.CoreV1().Namespaces().Create(ctx, &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: teamName(i)}}, metav1.CreateOptions{})
			return err
		})
	}
}
