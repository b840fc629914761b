package main

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

type flag struct{ name, shorthand, kind, usage, fallback string }

// A flagGroup is the flags under one heading of a help text.
type flagGroup struct {
	title string
	flags []flag
}

type help struct {
	groups   []flagGroup
	commands [][2]string // name and summary
}

// upstreamGroups are the stock scheduler's. Their flags are only named, as Kubernetes documents them.
var upstreamGroups = []string{
	"Misc", "Secure serving", "Authentication", "Authorization", "Deprecated", "Leader election", "Feature gate", "Metrics", "Logs", "Global",
}

func writeFlags(p *page, s source) error {
	var errs []error
	for u, name := range every[*ast.SelectorExpr](s) {
		if name.Sel.Name == "MarkHidden" || name.Sel.Name == "MarkDeprecated" {
			errs = append(errs, u.errorf(name, "a hidden flag would be missing from the reference"))
		}
	}
	programs, err := os.ReadDir("cmd")
	for _, program := range programs {
		p.heading(2, program.Name())
		errs = append(errs, writeCommand(p, program.Name()))
	}
	return errors.Join(append(errs, err)...)
}

func writeCommand(p *page, program string, words ...string) error {
	cmd := exec.Command(filepath.Join("bin", program), append(words, "--help")...)
	cmd.Env = []string{"HOME=~"} // Some defaults come from the environment.
	text, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	h, err := parseHelp(string(text))
	if err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}

	var own []flag
	var upstream []flagGroup
	for _, group := range h.groups {
		switch {
		case len(words) > 0 && group.title == "Global": // They stand under the program.
		case slices.Contains(upstreamGroups, group.title):
			upstream = append(upstream, group)
		default:
			own = append(own, group.flags...)
		}
	}
	if len(own) > 0 {
		p.table("Flag", "Type", "Default", "Meaning")
	}
	for _, f := range own {
		p.row(code(f.name, f.shorthand), cmp.Or(f.kind, "bool"), code(f.fallback), prose(f.usage))
	}
	if len(upstream) > 0 {
		p.paragraph("It also takes the stock scheduler's flags, which `--help` describes.")
		p.table("Group", "Flags")
	}
	for _, group := range upstream {
		var names []string
		for _, f := range group.flags {
			names = append(names, f.name)
		}
		p.row(group.title, code(names...))
	}

	for _, command := range h.commands {
		path := append(slices.Clone(words), command[0])
		p.heading(3, program+" "+strings.Join(path, " "))
		p.paragraph(prose(command[1]) + ".")
		if err := writeCommand(p, program, path...); err != nil {
			return err
		}
	}
	return nil
}

var (
	groupLine   = regexp.MustCompile(`^(?:(\w[\w ]*) )?[Ff]lags:$`)
	flagLine    = regexp.MustCompile(`^  (?:(-\w), |    )(--[^\s\[]+)(?: ([^\s\[]+))?(?:\[=.*?\])?(?:  +(.*))?$`)
	commandLine = regexp.MustCompile(`^  (\S+) +(.*)$`)
	defaultNote = regexp.MustCompile(` \(default (?:"(.*)"|\[(.*)\]|(.*))\)$`)
)

// parseHelp reads what cobra and pflag print off a terminal.
func parseHelp(text string) (h help, _ error) {
	var heading string
	for line := range strings.SplitSeq(text, "\n") {
		group := groupLine.FindStringSubmatch(heading)
		switch {
		case strings.TrimSpace(line) == "":
		case line[0] != ' ':
			if heading, group = line, groupLine.FindStringSubmatch(line); group != nil {
				h.groups = append(h.groups, flagGroup{title: group[1]})
			}
		case strings.HasSuffix(heading, "Commands:"):
			if m := commandLine.FindStringSubmatch(line); m != nil && m[1] != "help" && m[1] != "completion" {
				h.commands = append(h.commands, [2]string{m[1], m[2]})
			}
		case group != nil:
			flags := &h.groups[len(h.groups)-1].flags
			if m := flagLine.FindStringSubmatch(line); m != nil {
				*flags = append(*flags, flag{shorthand: m[1], name: m[2], kind: m[3], usage: m[4]})
			} else if strings.HasPrefix(line, strings.Repeat(" ", 8)) && len(*flags) > 0 {
				(*flags)[len(*flags)-1].usage += " " + strings.TrimSpace(line)
			} else {
				return h, fmt.Errorf("cannot read the flag in %q", line)
			}
		}
	}
	if len(h.groups) == 0 {
		return h, errors.New("it lists no flags")
	}
	for i := range h.groups {
		flags := slices.DeleteFunc(h.groups[i].flags, func(f flag) bool { return f.name == "--help" })
		for j, f := range flags {
			if m := defaultNote.FindStringSubmatch(f.usage); m != nil {
				flags[j].usage, flags[j].fallback = strings.TrimSuffix(f.usage, m[0]), m[1]+m[2]+m[3]
			}
		}
		h.groups[i].flags = flags
	}
	return h, nil
}
