package fastpath

import (
	"context"
	"path"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// imageScores are ImageLocality's, on the nodes that have one of a pod's images. They are kept
// apart from the other scores, as they change with the number of nodes.
type imageScores struct {
	asOf      position
	nodeCount int
	// bySlot is noImage or a score, which is at most 100.
	bySlot []int8
}

const noImage = -1

// imageScores returns nil if no node has a score above 0.
func (c *cycle) imageScores(ctx context.Context) []int8 {
	kept, nodes := &c.byConstraints.images, c.nodes
	if c.plugins.weights.images == 0 {
		return nil
	}
	score := func(slot int) int8 {
		score, _ := c.plugins.imageLocality.Score(ctx, c.state, c.pod, nodes.list[slot]) // It fails only if the snapshot cannot be listed.
		return int8(score)
	}
	kept.bySlot = fitted(nodes, kept.bySlot)
	wanted, outdated := imagesOf(c.pod), kept.nodeCount != 0 && kept.nodeCount != len(nodes.list)
	for slot := range nodes.changes(&kept.asOf) {
		if kept.bySlot[slot] = noImage; slices.ContainsFunc(wanted, func(image string) bool { return nodes.list[slot].GetImageStates()[image] != nil }) {
			kept.bySlot[slot] = score(slot)
		}
	}
	if kept.nodeCount = len(nodes.list); outdated {
		for slot, old := range kept.bySlot {
			if old != noImage {
				kept.bySlot[slot] = score(slot)
			}
		}
	}
	if slices.Max(kept.bySlot) <= 0 {
		return nil
	}
	return kept.bySlot
}

// imagesOf spells them as nodes list them.
func imagesOf(pod *v1.Pod) (images []string) {
	for container := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		images = append(images, container.Image)
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.Image != nil {
			images = append(images, volume.Image.Reference)
		}
	}
	for i, image := range images {
		if _, name := path.Split(image); !strings.Contains(name, ":") {
			images[i] += ":latest"
		}
	}
	return images
}
