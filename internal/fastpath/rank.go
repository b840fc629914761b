package fastpath

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// scores are what the local plugins give one node.
type scores struct {
	// plain is the weighted sum of the scores that are final as they are.
	plain int64
	// These two are raw. They count in proportion to the most that a feasible node has.
	taints, affinity int32
}

// weights are a profile's. A plugin that does not score has 0.
type weights struct {
	plain                    []schedulerconfig.Plugin
	taints, affinity, spread int64
}

func weightsOf(scorers []schedulerconfig.Plugin) (w weights) {
	for _, plugin := range scorers {
		switch plugin.Name {
		case names.TaintToleration:
			w.taints = int64(plugin.Weight)
		case names.NodeAffinity:
			w.affinity = int64(plugin.Weight)
		case names.PodTopologySpread:
			w.spread = int64(plugin.Weight)
		default:
			if local.Has(plugin.Name) {
				w.plain = append(w.plain, plugin)
			}
		}
	}
	return w
}

func (w *weights) sum(raw []fwk.PluginScore) (s scores) {
	for _, score := range raw {
		switch score.Name {
		case names.TaintToleration:
			s.taints = int32(score.Score)
		case names.NodeAffinity:
			s.affinity = int32(score.Score)
		default:
			i := slices.IndexFunc(w.plain, func(p schedulerconfig.Plugin) bool { return p.Name == score.Name })
			s.plain += score.Score * int64(w.plain[i].Weight)
		}
	}
	return s
}

// A ranking finds the best node. It keeps its slices from cycle to cycle, to allocate nothing.
type ranking struct {
	feasible []int
	// totals are those of the feasible nodes, but for a constant.
	totals []int64
	// last is the slot that won last.
	last int
}

// collect returns the feasible slots, in order.
func (r *ranking) collect(v *verdicts) []int {
	feasible := r.feasible[:0]
	for slot, rejection := range v.rejections {
		if rejection == nil {
			feasible = append(feasible, slot)
		}
	}
	r.feasible = feasible
	return feasible
}

// best returns the collected slot with the top total. Among equals it is the next
// after the last winner, as upstream's list of nodes alternates between zones.
// spread has a final score for each collected slot, or is nil.
func (r *ranking) best(v *verdicts, w weights, spread []int64) int {
	totals := resized(&r.totals, len(r.feasible))
	var mostTaints, mostAffinity int32
	for i, slot := range r.feasible {
		s := v.scores[slot]
		totals[i], mostTaints, mostAffinity = s.plain, max(mostTaints, s.taints), max(mostAffinity, s.affinity)
	}
	if mostTaints > 0 || mostAffinity > 0 {
		for i, slot := range r.feasible {
			s := v.scores[slot]
			totals[i] += w.affinity*proportion(s.affinity, mostAffinity) - w.taints*proportion(s.taints, mostTaints)
		}
	}
	for i, score := range spread {
		totals[i] += w.spread * score
	}

	top := slices.Max(totals)
	next, _ := slices.BinarySearch(r.feasible, r.last+1)
	if i := slices.Index(totals[next:], top); i >= 0 {
		r.last = r.feasible[next+i]
	} else {
		r.last = r.feasible[slices.Index(totals, top)]
	}
	return r.last
}

// proportion is upstream's DefaultNormalizeScore.
func proportion(score, most int32) int64 {
	if score == 0 {
		return 0
	}
	return fwk.MaxNodeScore * int64(score) / int64(most)
}

// resized returns the buffer with n zero elements.
func resized[T any](buffer *[]T, n int) []T {
	*buffer = slices.Grow((*buffer)[:0], n)[:n]
	clear(*buffer)
	return *buffer
}
