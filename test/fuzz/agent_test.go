package fuzz

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"
	"k8s.io/utils/cpuset"

	"github.com/ebb-scheduler/ebb/internal/agent"
	"github.com/ebb-scheduler/ebb/internal/agent/capacity"
	"github.com/ebb-scheduler/ebb/internal/agent/collect"
	"github.com/ebb-scheduler/ebb/internal/agent/eviction"
	"github.com/ebb-scheduler/ebb/internal/agent/publish"
	"github.com/ebb-scheduler/ebb/internal/agent/sample"
	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/test/framework/fuzzing"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

func agentFlags() *pflag.FlagSet {
	flags := newFlagSet()
	new(agent.Options).AddFlags(flags)
	return flags
}

// FuzzAgentFlags gives a value to every flag.
func FuzzAgentFlags(f *testing.F) {
	for _, value := range []string{"", "5", "-1", "NaN", "30s", "a in (b),!c", "*,-x", "cpu=0.3,memory=300Mi", "1e-999999999", "cpu=1e-999999999", string(resources.ReclaimedMemory) + "=1.5"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		flags := agentFlags()
		flags.VisitAll(func(flag *pflag.Flag) {
			fuzzing.Bounded(t, len(value), func() { wantNamed(t, flags.Set(flag.Name, value), "--"+flag.Name) })
		})
	})
}

func readKubeletConfig(t *testing.T, path, text string) (collect.KubeletConfig, error) {
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return collect.ReadKubeletConfig(path)
}

func FuzzKubeletConfig(f *testing.F) {
	f.Add("kind: KubeletConfiguration\r\ntopologyManagerPolicy: restricted\r\ncgroupRoot: /kubelet\r\n")
	f.Add(`{"topologyManagerScope": "pod", "cgroupRoot": 5}`)
	f.Add("a: &a [*a]")
	path := filepath.Join(f.TempDir(), "config.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		fuzzing.Bounded(t, len(text), func() {
			config, err := readKubeletConfig(t, path, text)
			if wantNamed(t, err, path); err != nil && config != (collect.KubeletConfig{}) {
				t.Errorf("there is %+v beside the error %v", config, err)
			}
		})
	})
}

func TestKubeletConfigKeysAreCaseSensitive(t *testing.T) {
	config, err := readKubeletConfig(t, filepath.Join(t.TempDir(), "config.yaml"), "TopologyManagerPolicy: restricted\ntopologyManagerScope: pod\n")
	if want := (collect.KubeletConfig{TopologyManagerScope: "pod"}); err != nil || config != want {
		t.Errorf("got %+v, %v, want %+v", config, err, want)
	}
}

var twoNUMANodes = []sample.NUMANode{{ID: 0, CPUs: cpuset.New(0, 1), MemoryBytes: 1 << 30}, {ID: 1, CPUs: cpuset.New(2, 3), MemoryBytes: 1 << 30}}

// FuzzPodResources has the scheduler read the zones that the agent makes of a kubelet's answers.
func FuzzPodResources(f *testing.F) {
	encode := func(message proto.Message) []byte {
		data, err := proto.Marshal(message)
		must(f, err)
		return data
	}
	for _, size := range []uint64{1 << 30, 1 << 63} {
		block := &podresourcesv1.ContainerMemory{MemoryType: "memory", Size: size, Topology: &podresourcesv1.TopologyInfo{Nodes: []*podresourcesv1.NUMANode{{ID: 1}}}}
		memory := []*podresourcesv1.ContainerMemory{block}
		f.Add(encode(&podresourcesv1.AllocatableResourcesResponse{CpuIds: []int64{1, 2, 3}, Memory: memory}),
			encode(&podresourcesv1.PodResources{Containers: []*podresourcesv1.ContainerResources{{CpuIds: []int64{1, 2}, Memory: memory}}}))
	}
	f.Fuzz(func(t *testing.T, allocatableData, podData []byte) {
		allocatable, held := &podresourcesv1.AllocatableResourcesResponse{}, &podresourcesv1.PodResources{}
		if proto.Unmarshal(allocatableData, allocatable) != nil || proto.Unmarshal(podData, held) != nil {
			return
		}
		pod := objects.Pod("p").Obj()
		held.Namespace, held.Name = pod.Namespace, pod.Name
		assigned := collect.Assignments(allocatable, &podresourcesv1.ListPodResourcesResponse{PodResources: []*podresourcesv1.PodResources{held}})

		cnr := objects.CNR("worker", nil)
		cnr.Status.TopologyPolicy = sample.TopologyPolicy("restricted", "")
		cnr.Status.TopologyZone = sample.Zones(twoNUMANodes, assigned, cnr.Status.TopologyPolicy, []*v1.Pod{pod})
		document, err := json.Marshal(cnr)
		must(t, err)
		if topology := report.Parse(stored(t, document)).Topology; len(topology.Zones) != len(twoNUMANodes) {
			t.Errorf("the scheduler finds %d zones in %s: %v", len(topology.Zones), document, topology.Err)
		}
	})
}

// FuzzPublish has the agent take over a CustomNodeResource that holds anything.
func FuzzPublish(f *testing.F) {
	node := objects.Node("worker", nil)
	cnr := publish.Report{Node: node, Terms: report.Terms{CPU: report.ResourceTerms{Target: 4000}, Memory: report.ResourceTerms{Target: 1 << 30}}}
	cnr.Topology = publish.Topology{Known: true, Policy: sample.TopologyPolicy("best-effort", "")}
	cnr.Topology.Zones = sample.Zones(twoNUMANodes, &sample.Assignments{}, cnr.Topology.Policy, nil)

	fuzzing.Grafts(f, []string{reportYAML}, func(t *testing.T, document []byte) {
		object := stored(t, document)
		if object.GetName() != node.Name || object.GroupVersionKind() != report.Resource.GroupVersion().WithKind("CustomNodeResource") {
			return
		}
		client := dynamicfake.NewSimpleDynamicClient(runtime.NewScheme(), object)
		own := publish.NewCNR(client, node.Name)
		publisher := publish.NewOffer(own, capacity.Pace{MaxStep: resources.Amounts{MilliCPU: 1 << 40, Memory: 1 << 40}}, time.Minute, now)
		conditions := &eviction.Conditions{TransitionPeriod: time.Minute}
		write := func() error {
			_, err := publisher.Publish(t.Context(), cnr, now)
			return errors.Join(err, publish.Taints{CNR: own}.SyncCNR(t.Context(), node, conditions, now))
		}
		if err := write(); err != nil {
			wantNamed(t, err, "CustomNodeResource worker") // The CRD's schema keeps out what gets here.
			return
		}
		client.ClearActions()
		if must(t, write()); len(client.Actions()) > 0 {
			t.Errorf("with nothing changed it calls %v", client.Actions())
		}

		written, err := client.Resource(report.Resource).Get(t.Context(), node.Name, metav1.GetOptions{})
		must(t, err)
		got := report.Parse(written)
		if got.Offer != (resources.Amounts{MilliCPU: 4000, Memory: 1 << 30}) && got.OfferErr == nil || got.Stale(now) || len(got.Topology.Zones) != len(twoNUMANodes) {
			t.Errorf("the scheduler reads %+v", got)
		}
	})
}
