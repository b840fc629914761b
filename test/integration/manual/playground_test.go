package manual

import (
	"bufio"
	"context"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/ebb-scheduler/ebb/test/demo"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

func TestMakeClusterSuggestsWhatWorks(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	printed, out := io.Pipe()
	go func() { out.CloseWithError(demo.Stage{Out: out}.Playground(ctx)) }()
	defer func() {
		stop()
		_, _ = io.Copy(io.Discard, printed) // It ends when the cluster has stopped.
	}()

	var greeting string
	for lines := bufio.NewReader(printed); !strings.Contains(greeting, "Ctrl-C"); {
		line, err := lines.ReadString('\n')
		if err != nil {
			t.Fatal(err)
		}
		greeting += line
	}
	commands, err := commandsIn(regexp.MustCompile(`(?m)(^  .*\n)+`).FindString(greeting))
	if err != nil || len(commands) == 0 {
		t.Fatalf("found no commands in %q: %v", greeting, err)
	}

	playground := &cluster.Cluster{Dir: t.TempDir(), Kubeconfig: regexp.MustCompile(`KUBECONFIG=(\S+)`).FindStringSubmatch(greeting)[1]}
	r := newReader(&testenv.Env{Cluster: playground, T: t, Ctx: ctx})
	for _, words := range commands {
		r.Must(r.checkCommand(words))
		if isPlugin(words) {
			// The scheduler is ready before it leads.
			r.Eventually(func() error {
				clear(r.outcomes)
				return r.run(".", "bin/kubectl-ebb", words[2:]...).err()
			})
		}
	}
}
