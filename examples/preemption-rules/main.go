// Command preemption-rules is ebb's scheduler with one more checker and one more
// sorter. scheduler-config.yaml, beside this file, turns them on.
package main

import (
	"os"

	"k8s.io/component-base/cli"

	"github.com/ebb-scheduler/ebb/pkg/plugins/preemption"
	"github.com/ebb-scheduler/ebb/pkg/scheduler"
	"github.com/ebb-scheduler/ebb/pkg/victims"
)

func main() {
	os.Exit(cli.Run(scheduler.NewCommand(
		preemption.WithCheckers(checkpointChecker{}),
		preemption.WithSorters(onlineSorter{}),
	)))
}

const checkpointing = "example.com/checkpointing"

// checkpointChecker spares a pod while it writes a checkpoint.
type checkpointChecker struct{}

func (checkpointChecker) Name() string { return "CheckpointChecker" }

func (checkpointChecker) Check(c victims.Case) victims.Answer {
	if c.Candidate.Annotations[checkpointing] != "true" {
		return victims.Answer{Verdict: victims.Unsure}
	}
	// Naming the annotation has the preemptor retried as soon as it changes.
	return victims.Answer{Verdict: victims.Deny, Reason: "victims are writing a checkpoint", Annotation: checkpointing}
}

// onlineSorter prefers the node where the fewest online pods go.
type onlineSorter struct{}

func (onlineSorter) Name() string { return "FewestOnlineVictims" }

func (onlineSorter) Cost(pods []*victims.Pod) int64 {
	var online int64
	for _, pod := range pods {
		if !pod.Reclaimed {
			online++
		}
	}
	return online
}
