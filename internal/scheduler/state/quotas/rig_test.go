package quotas

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/internal/policy/sharing"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/reports"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

const testProfile = "ebb"

// A rig is a ledger whose informers a test plays.
type rig struct {
	*Ledger
	store   cache.Indexer
	time    *clocktesting.FakePassiveClock
	view    *reports.View
	changed []string
	history sharing.History
	// versions count the generations of each namespace's quota.
	versions map[string]int64
	// needs are the minMembers of the gangs, by name.
	needs map[string]int
	names int
}

func newRig(tolerancePercent int64) *rig {
	r := &rig{
		store: cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil), time: clocktesting.NewFakePassiveClock(time.Unix(1, 0)), view: &reports.View{}, needs: map[string]int{},
		history: sharing.NewHistory(), versions: map[string]int64{},
	}
	r.Ledger = newLedger(r.time, qos.Classifier{}, corelisters.NewPodLister(r.store), r, r, func(key gang.Key) gang.Quorum {
		group := &gang.Group{}
		group.Spec.MinMember = int32(r.needs[key.Name])
		return gang.Quorum{Group: group}
	})
	r.Govern(testProfile, tolerancePercent)
	return r
}

func (r *rig) View() *reports.View { return r.view }
func (r *rig) Now() time.Time      { return r.time.Now() }

func (r *rig) Take() (nodes []string, all bool) {
	nodes, r.changed = r.changed, nil
	return nodes, false
}

func (r *rig) tick() { r.time.SetTime(r.Now().Add(time.Millisecond)) }

func (r *rig) offer(node string, offer resources.Amounts) {
	r.tick()
	r.setNode(node, true)
	r.view, r.changed = r.view.With(node, &report.Report{Offer: offer}), append(r.changed, node)
}

func (r *rig) quota(namespace string, least, most objects.Resources) {
	r.tick()
	r.versions[namespace]++
	object := objects.ElasticQuota(namespace, least, most)
	object.SetUID(types.UID(namespace))
	object.SetGeneration(r.versions[namespace])
	r.setQuota(namespace, namespace, r.history.Parse(object))
}

func (r *rig) create(like *objects.PodBuilder) *v1.Pod {
	r.names++
	return r.put(like.Named(fmt.Sprint("p", r.names)).Scheduler(testProfile).Obj())
}

func (r *rig) put(pod *v1.Pod) *v1.Pod {
	r.tick()
	_ = r.store.Update(pod) // A store in memory does not fail.
	r.podChanged(pod)
	return pod
}

func (r *rig) bind(pod *v1.Pod, node string) *v1.Pod {
	bound := *pod
	bound.Spec.NodeName = node
	bound.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionTrue, LastTransitionTime: metav1.NewTime(r.Now())}}
	return r.put(&bound)
}

func (r *rig) delete(pod *v1.Pod) {
	r.tick()
	_ = r.store.Delete(pod) // A store in memory does not fail.
	r.podChanged(pod)
}

func batch(namespace string, milliCPU, memory int64) *objects.PodBuilder {
	return objects.ReclaimedPod("", fmt.Sprint(milliCPU), fmt.Sprint(memory)).Namespace(namespace)
}
