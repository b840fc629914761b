// Package recount adds up, from the API server alone, what is bound to each
// node. It checks ebb's work, and so shares no code with it.
package recount

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	resourcehelper "k8s.io/component-helpers/resource"
)

const lentPrefix = "resource.katalyst.kubewharf.io/reclaimed_"

var reports = schema.GroupVersionResource{Group: "node.katalyst.kubewharf.io", Version: "v1alpha1", Resource: "customnoderesources"}

// A Count is the state of a cluster.
type Count struct {
	Nodes          map[string]*Node
	Bound, Waiting []v1.Pod
}

// A Node is what a node has, its own and lent, and what its pods request.
type Node struct {
	Has, Requested v1.ResourceList
}

// Take counts the cluster. Finished pods hold nothing.
func Take(ctx context.Context, client kubernetes.Interface, dynamicClient dynamic.Interface) (*Count, error) {
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	count := &Count{Nodes: map[string]*Node{}}
	for _, node := range nodes.Items {
		maps.DeleteFunc(node.Status.Allocatable, func(name v1.ResourceName, _ resource.Quantity) bool { return isLent(name) })
		count.Nodes[node.Name] = &Node{Has: node.Status.Allocatable, Requested: v1.ResourceList{}}
	}

	list, err := dynamicClient.Resource(reports).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		var report struct {
			Status struct {
				Resources struct {
					Allocatable v1.ResourceList `json:"allocatable"`
				} `json:"resources"`
			} `json:"status"`
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &report); err != nil {
			return nil, fmt.Errorf("read CustomNodeResource %s: %w", item.GetName(), err)
		}
		for name, quantity := range report.Status.Resources.Allocatable {
			if node := count.Nodes[item.GetName()]; node != nil && isLent(name) {
				node.Has[name] = quantity
			}
		}
	}

	pods, err := client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"})
	if err != nil {
		return nil, err
	}
	for _, pod := range pods.Items {
		if pod.Spec.NodeName == "" {
			count.Waiting = append(count.Waiting, pod)
			continue
		}
		node := count.Nodes[pod.Spec.NodeName]
		if node == nil {
			return nil, fmt.Errorf("pod %s is bound to node %s, which does not exist", pod.Name, pod.Spec.NodeName)
		}
		count.Bound = append(count.Bound, pod)
		for name, quantity := range Requests(&pod) {
			quantity.Add(node.Requested[name])
			node.Requested[name] = quantity
		}
	}
	return count, nil
}

// Requests returns what the pod takes of a node, its slot included.
func Requests(pod *v1.Pod) v1.ResourceList {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	requests[v1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return requests
}

// Overdrawn describes each resource of which a node's pods request more than it has.
func (c *Count) Overdrawn() []string {
	var findings []string
	for name, node := range c.Nodes {
		for resourceName, requested := range node.Requested {
			if has := node.Has[resourceName]; requested.Cmp(has) > 0 {
				findings = append(findings, fmt.Sprintf("node %s has %s of %s, and its pods request %s", name, &has, resourceName, &requested))
			}
		}
	}
	slices.Sort(findings)
	return findings
}

// HasRoom reports whether the node has enough left of all that is requested.
func (n *Node) HasRoom(requests v1.ResourceList) bool {
	for name, request := range requests {
		free := n.Has[name].DeepCopy()
		free.Sub(n.Requested[name])
		if !request.IsZero() && request.Cmp(free) > 0 {
			return false
		}
	}
	return true
}

// Overlooked returns the waiting pods that some node has room for.
func (c *Count) Overlooked() []string {
	var names []string
	for _, pod := range c.Waiting {
		requests := Requests(&pod)
		for _, node := range c.Nodes {
			if node.HasRoom(requests) {
				names = append(names, pod.Name)
				break
			}
		}
	}
	return names
}

func isLent(name v1.ResourceName) bool { return strings.HasPrefix(string(name), lentPrefix) }
