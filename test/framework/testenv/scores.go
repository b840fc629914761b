package testenv

import (
	"fmt"
	"regexp"
	"strconv"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/test/framework/cluster"
)

// LogScores is the flag that makes a scheduler log what Score reads.
const LogScores = "--vmodule=schedule_one=10"

var loggedScore = regexp.MustCompile(` score=(\d+)`)

// Score returns the weighted score that a plugin gave a node for the pod.
// A scheduler scores only when two or more nodes pass its filters.
func (e *Env) Score(s *cluster.Scheduler, pod *v1.Pod, plugin, node string) int64 {
	e.T.Helper()
	line := e.WaitLog(s, "Plugin scored node for pod",
		fmt.Sprintf("pod=%q", pod.Namespace+"/"+pod.Name), fmt.Sprintf("plugin=%q", plugin), fmt.Sprintf("node=%q", node))
	match := loggedScore.FindStringSubmatch(line)
	if match == nil {
		e.T.Fatalf("no score in the log line %q", line)
	}
	score, err := strconv.ParseInt(match[1], 10, 64)
	e.Must(err)
	return score
}
