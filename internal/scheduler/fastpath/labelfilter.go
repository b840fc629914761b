package fastpath

import (
	"hash/maphash"

	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
)

// labelFilterBits lets about one node in fifteen through wrongly, if its pods have 150 distinct labels.
const labelFilterBits = 1024

// A labelFilter is a Bloom filter of the labels of a node's pods. It spares a new
// workload's first pod a look at every pod of the cluster.
type labelFilter [labelFilterBits / 64]uint64

var labelFilterSeed = maphash.MakeSeed()

func bitsOf(namespace, key, value string) [2]uint {
	hash := maphash.Comparable(labelFilterSeed, [...]string{namespace, key, value})
	return [...]uint{uint(hash) % labelFilterBits, uint(hash>>32) % labelFilterBits}
}

// bitsNeededBy returns those that every node with a matching pod has.
func bitsNeededBy(namespace string, selector labels.Selector) (needed []uint) {
	requirements, _ := selector.Requirements() // With none, no node is spared.
	for _, requirement := range requirements {
		if value, exact := selector.RequiresExactMatch(requirement.Key()); exact {
			bits := bitsOf(namespace, requirement.Key(), value)
			needed = append(needed, bits[:]...)
		}
	}
	return needed
}

func (s *labelFilter) has(bits []uint) bool {
	for _, bit := range bits {
		if s[bit/64]&(1<<(bit%64)) == 0 {
			return false
		}
	}
	return true
}

func labelFilterOf(node fwk.NodeInfo) (s labelFilter) {
	for _, info := range node.GetPods() {
		pod := info.GetPod()
		for key, value := range pod.Labels {
			for _, bit := range bitsOf(pod.Namespace, key, value) {
				s[bit/64] |= 1 << (bit % 64)
			}
		}
	}
	return s
}
