package manual

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// commandsIn returns the words of each simple command in a script, without running any.
func commandsIn(script string) (commands [][]string, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, err
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			var words []string
			for _, arg := range call.Args {
				word, _ := expand.Literal(&expand.Config{}, arg) // A command substitution gives nothing.
				words = append(words, word)
			}
			commands = append(commands, words)
		}
		return true
	})
	return commands, nil
}

func (r *reader) checkScript(script string) error {
	commands, err := commandsIn(script)
	for _, words := range commands {
		err = errors.Join(err, within(strings.Join(words, " "), errors.Join(r.checkCommand(words), r.tryCommand(words))))
	}
	return err
}

var ourCommand = regexp.MustCompile(`^(make|kubectl ebb|helm|go test|ebb-agent|ebb-controller|kube-scheduler|bin/\S+) `)

// checkSpan checks code within a sentence, where a command may lack its arguments.
func (r *reader) checkSpan(span string) error {
	span, _, _ = strings.Cut(span, "…")
	switch {
	case strings.HasPrefix(span, "--set") && strings.Contains(span, "="):
		return r.checkScript("helm template " + span)
	case ourCommand.MatchString(span):
		commands, err := commandsIn(span)
		for _, words := range commands {
			err = errors.Join(err, r.checkCommand(words))
		}
		return err
	default:
		return r.checkPath(span)
	}
}

// checkSession checks the commands after "$ ". On the snapshot in testdata, they
// must also print what follows them, where a line of "…" stands for any lines.
func (r *reader) checkSession(session string, onSnapshot bool) (err error) {
	exchanges := strings.Split("\n"+session, "\n$ ")[1:]
	if len(exchanges) == 0 {
		return errors.New(`no line starts with "$ "`)
	}
	for _, exchange := range exchanges {
		command, shown, _ := strings.Cut(exchange, "\n")
		args, ours := strings.CutPrefix(command, "kubectl ebb ")
		if !ours || !onSnapshot {
			err = errors.Join(err, r.checkScript(command))
			continue
		}
		printed := r.run("test/integration/manual/testdata", "bin/kubectl-ebb", strings.Fields(args+" --snapshot cluster.yaml")...).output
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(shown)), "…", "(?s:.*)")
		if !regexp.MustCompile("^" + pattern + "$").MatchString(strings.TrimSpace(printed)) {
			err = errors.Join(err, fmt.Errorf("%s: it prints:\n%s", command, printed))
		}
	}
	return err
}

var checkoutPath = regexp.MustCompile(`^(?:\./)?((?:\.ci|apis|cmd|docs|examples|hack|internal|manifests|pkg|test)/[\w./*+-]*)$`)

// checkPath passes any word that does not look like a path in the checkout.
func (r *reader) checkPath(word string) error {
	match := checkoutPath.FindStringSubmatch(word)
	if match == nil {
		return nil
	}
	if found, _ := fs.Glob(r.checkout, strings.TrimRight(match[1], "./")); len(found) == 0 {
		return fmt.Errorf("%s is not in the checkout", word)
	}
	return nil
}

// An outcome is what a program printed, on both streams, and its exit status.
type outcome struct {
	output string
	status int
}

func (o outcome) err() error {
	if o.status == 0 {
		return nil
	}
	return fmt.Errorf("exit status %d: %s", o.status, strings.TrimSpace(o.output))
}

// run runs make, or a program that it builds, in a folder of the checkout.
func (r *reader) run(dir, program string, args ...string) outcome {
	key := strings.Join(slices.Concat([]string{dir, program}, args), "\x00")
	if o, ok := r.outcomes[key]; ok {
		return o
	}
	env := os.Environ()
	if program != "make" {
		program, env = r.Program(program), []string{"KUBECONFIG=" + r.Kubeconfig, "HOME=" + r.Dir}
	}
	cmd := exec.CommandContext(r.Ctx, program, args...)
	cmd.Dir, cmd.Env = filepath.Join(r.root, dir), env
	output, err := cmd.CombinedOutput()
	if !errors.As(err, new(*exec.ExitError)) {
		r.Must(err)
	}
	r.outcomes[key] = outcome{string(output), cmd.ProcessState.ExitCode()}
	return r.outcomes[key]
}
