package invariants

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
)

var reports = schema.GroupVersionResource{Group: "node.katalyst.kubewharf.io", Version: "v1alpha1", Resource: "customnoderesources"}

// A Count is the state of a cluster.
type Count struct {
	Nodes          map[string]Node
	Bound, Waiting []v1.Pod
}

// Recount counts the cluster, from the API server alone. Finished pods hold nothing.
func Recount(ctx context.Context, client kubernetes.Interface, dynamicClient dynamic.Interface) (*Count, error) {
	nodes, nodesErr := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	list, reportsErr := dynamicClient.Resource(reports).List(ctx, metav1.ListOptions{})
	pods, podsErr := client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"})
	if err := errors.Join(nodesErr, reportsErr, podsErr); err != nil {
		return nil, err
	}
	offers := map[string]Amounts{}
	for _, report := range list.Items {
		offers[report.GetName()] = offered(&report)
	}
	count, bound := &Count{Nodes: map[string]Node{}}, map[string][]*v1.Pod{}
	for _, pod := range pods.Items {
		if pod.Spec.NodeName == "" {
			count.Waiting = append(count.Waiting, pod)
		} else {
			count.Bound, bound[pod.Spec.NodeName] = append(count.Bound, pod), append(bound[pod.Spec.NodeName], &pod)
		}
	}
	for _, node := range nodes.Items {
		count.Nodes[node.Name] = NewNode(amountsOf(node.Status.Allocatable), offers[node.Name], bound[node.Name]...)
		delete(bound, node.Name)
	}
	if len(bound) > 0 {
		return nil, fmt.Errorf("pods are bound to %v, which do not exist", slices.Sorted(maps.Keys(bound)))
	}
	return count, nil
}

// Overdrawn describes each resource of which a node's pods request more than it has.
func (c *Count) Overdrawn() []string {
	var findings []string
	for name, node := range c.Nodes {
		for _, resource := range node.Overdrawn(node.Requested) {
			findings = append(findings, fmt.Sprintf("node %s has %d of %s, and its pods request %d",
				name, node.Has[resource], resource, node.Requested[resource]))
		}
	}
	slices.Sort(findings)
	return findings
}

// Overlooked returns the waiting pods that some node has room for.
func (c *Count) Overlooked() []string {
	var names []string
	for _, pod := range c.Waiting {
		requests := Requests(&pod)
		for _, node := range c.Nodes {
			if node.Places(requests) > 0 {
				names = append(names, pod.Name)
				break
			}
		}
	}
	return names
}
