package soak

import (
	"net/http"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ebb-scheduler/ebb/test/simnode"
	"github.com/ebb-scheduler/ebb/test/soak/check"
	"github.com/ebb-scheduler/ebb/test/soak/proxy"
)

// A fault is over when inflict returns.
type fault struct {
	name    string
	inflict func(dice)
}

// A track is faults that come one at a time, in shuffled rounds. Tracks run side by side.
type track struct {
	name   string
	faults []fault
	// pause is the longest between two, in seconds, after the first round.
	pause int
	// restarts is true if the faults end processes, and so would hide a leak.
	restarts bool
}

func (r *Rig) tracks() []track {
	return []track{
		{name: "processes", pause: 60, restarts: true, faults: []fault{
			{"kill -9 of the scheduler", r.killScheduler},
			{"kill -9 of the controller", func(dice) { r.leaderOf(check.Controller).instance().Kill() }},
			// One agent is spared, so that some process lives through the whole run.
			{"kill -9 of an agent", func(d dice) { oneOf(d, r.replicasOf(check.Agent)[1:]...).instance().Kill() }},
			{"restart of the API server", r.restartAPIServer},
		}},
		{name: "network", pause: 25, faults: []fault{
			{"delays", r.trouble(proxy.Trouble{Share: 0.5, Delay: 2 * time.Second})},
			{"status 429", r.trouble(proxy.Trouble{Share: 0.3, Refusal: http.StatusTooManyRequests})},
			{"status 500", r.trouble(proxy.Trouble{Share: 0.3, Refusal: http.StatusInternalServerError})},
			{"status 500 after a write", r.trouble(proxy.Trouble{Share: 0.4, LoseAnswers: true, Delay: 2 * time.Second})},
			{"cut watches", func(dice) { r.untilHit(func() { r.proxy.CutWatches(0.5) }) }},
		}},
		{name: "objects", pause: 25, faults: []fault{
			{"CustomNodeResource CRD removed", r.withoutCRD(reports)},
			{"PodGroup CRD removed", r.withoutCRD(podGroups)},
			{"ServiceProfileDescriptor CRD removed", func(d dice) { r.withoutCRD(profiles)(d); r.restoreProfile() }},
			{"garbage in annotations", r.garbleAnnotations},
			{"garbage in custom resources", r.garbleCustomResources},
		}},
		{name: "nodes", pause: 10, faults: []fault{
			{"node removed", r.removeNode},
			{"drain", r.drain},
			{"memory pressure", r.surge(func(m simnode.Machine) simnode.Use {
				return simnode.Use{MilliCPU: 300, MemoryBytes: m.MemoryBytes * 95 / 100}
			})},
			{"busy node", r.surge(func(m simnode.Machine) simnode.Use {
				return simnode.Use{MilliCPU: int64(m.CPUs) * 350, MemoryBytes: m.MemoryBytes * 45 / 100}
			})},
		}},
	}
}

// leaderOf returns any replica if none says that it leads.
func (r *Rig) leaderOf(program check.Program) *replica {
	replicas := r.replicasOf(program)
	return replicas[max(0, slices.IndexFunc(replicas, func(p *replica) bool {
		footprint, _ := p.footprint(r.ctx) // One that does not answer does not lead.
		return footprint.Leader
	}))]
}

// killScheduler strikes just after a binding or eviction, when others may be due.
func (r *Rig) killScheduler(dice) {
	leader := r.leaderOf(check.Scheduler)
	select {
	case <-r.acted:
	case <-time.After(5 * time.Second):
	}
	leader.instance().Kill()
}

func (r *Rig) restartAPIServer(dice) {
	r.KillAPIServer()
	r.proxy.SetDown(true)
	defer r.proxy.SetDown(false)
	r.insist("restart the API server", func() error { return r.StartAPIServer(r.ctx) })
}

func (r *Rig) trouble(trouble proxy.Trouble) func(dice) {
	return func(d dice) {
		lasts := d.seconds(3, 8)
		r.proxy.SetTrouble(trouble)
		defer r.proxy.SetTrouble(proxy.Trouble{})
		// An informer that is turned away when it comes back stays behind for a while.
		r.proxy.CutWatches(0.2)
		r.untilHit(func() { r.sleep(lasts) })
	}
}

// untilHit repeats a fault of the proxy until it has met a request.
func (r *Rig) untilHit(inflict func()) {
	for before := r.proxy.Hits(); r.ctx.Err() == nil; r.sleep(time.Second) {
		if inflict(); r.proxy.Hits() > before {
			return
		}
	}
}

func (r *Rig) withoutCRD(resource schema.GroupVersionResource) func(dice) {
	return func(d dice) {
		crds, name := r.Dynamic.Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")), resource.GroupResource().String()
		r.insist("delete a CRD", func() error {
			err := crds.Delete(r.ctx, name, metav1.DeleteOptions{})
			if err == nil {
				return errNotYet
			}
			return unless(apierrors.IsNotFound, err)
		})
		r.sleep(d.seconds(1, 7))
		r.insist("restore a CRD", func() error { return r.InstallCRDOf(r.ctx, resource) })
	}
}

func (r *Rig) restoreProfile() {
	r.insist("restore a ServiceProfileDescriptor", func() error { return r.Apply(r.ctx, webProfile) })
}

// removeNode deletes a Node and the report that it owns. Its pods are lost, or run on until it registers again.
func (r *Rig) removeNode(d dice) {
	k := oneOf(d, r.kubelets...)
	r.insist("delete a Node", func() error {
		return unless(apierrors.IsNotFound, r.Client.CoreV1().Nodes().Delete(r.ctx, k.Node.Name, metav1.DeleteOptions{}))
	})
	r.insist("delete a CustomNodeResource", func() error {
		return unless(apierrors.IsNotFound, r.Dynamic.Resource(reports).Delete(r.ctx, k.Node.Name, metav1.DeleteOptions{}))
	})
	if oneOf(d, true, false) {
		k.LosePods()
	}
	r.sleep(d.seconds(2, 6))
	r.register(k.Node)
}

// drain evicts what it can in a few rounds, and then uncordons the node.
func (r *Rig) drain(d dice) {
	node := oneOf(d, r.kubelets...).Node.Name
	defer r.cordon(node)()
	for range d.between(3, 6) {
		for _, pod := range r.listPods(metav1.ListOptions{FieldSelector: "status.phase=Running,spec.nodeName=" + node}) {
			r.evict(pod.Name)
		}
		r.sleep(time.Second)
	}
}

// strandGangs takes one member from each gang, and cordons all nodes, so that none can be made whole.
func (r *Rig) strandGangs() (uncordon func()) {
	var undo []func()
	for _, k := range r.kubelets {
		undo = append(undo, r.cordon(k.Node.Name))
	}
	for _, gang := range r.jobs.gangs() {
		if members := r.listPods(metav1.ListOptions{LabelSelector: batchv1.JobNameLabel + "=" + gang, FieldSelector: "status.phase=Running"}); len(members) > 0 {
			r.evict(members[0].Name)
		}
	}
	return func() {
		for _, uncordon := range undo {
			uncordon()
		}
	}
}

func (r *Rig) cordon(node string) (uncordon func()) {
	r.patch(nodes, "", node, `{"spec":{"unschedulable":true}}`)
	return func() { r.patch(nodes, "", node, `{"spec":{"unschedulable":false}}`) }
}

// evict tries once, as a budget may refuse.
func (r *Rig) evict(pod string) {
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pod}}
	_ = r.Client.CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods").Name(pod).SubResource("eviction").Body(eviction).MaxRetries(0).Do(r.ctx).Error()
}

func (r *Rig) listPods(options metav1.ListOptions) (pods []v1.Pod) {
	r.insist("list pods", func() error {
		list, err := r.pods.List(r.ctx, options)
		if err == nil {
			pods = list.Items
		}
		return err
	})
	return pods
}

// surge has the system of two nodes use more for a while.
func (r *Rig) surge(use func(simnode.Machine) simnode.Use) func(dice) {
	return func(d dice) {
		for _, i := range d.Perm(len(r.kubelets))[:2] {
			host := r.kubelets[i].Host
			host.SetSystem(use(host.Machine))
			defer host.SetSystem(idleSystem)
		}
		r.sleep(d.seconds(5, 9))
	}
}
