// Package manual tests the examples and links in every Markdown file.
// CONTRIBUTING.md says how a block tells what it is.
package manual

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ebb-scheduler/ebb/test/framework/chart"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m, cluster.Options{}) }

// A reader follows the manual in a checkout, with a cluster that has the chart.
type reader struct {
	*testenv.Env
	root     string
	checkout fs.FS
	// outcomes saves running the same command again.
	outcomes map[string]outcome
}

func newReader(e *testenv.Env) *reader {
	root, err := cluster.Root()
	e.Must(err)
	return &reader{Env: e, root: root, checkout: os.DirFS(root), outcomes: map[string]outcome{}}
}

func TestManual(t *testing.T) {
	r := newReader(testenv.New(t))
	chart.Install(r.Env, "")

	pages := r.pages()
	for _, p := range pages {
		t.Run(p.path, func(t *testing.T) {
			if err := r.checkPage(p); err != nil {
				t.Error(err)
			}
			if p.path != "README.md" && !slices.ContainsFunc(pages, func(other *page) bool { return other.linksTo(p) }) {
				t.Error("no other page links to it")
			}
		})
	}

	for text, want := range mistakes {
		t.Run("finds "+want, func(t *testing.T) {
			err := r.checkPage(parsePage("docs/wrong.md", []byte(strings.ReplaceAll(text, "'", "`"))))
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("for the page\n%s\ngot %v", text, err)
			}
		})
	}
}

// mistakes are pages, with ' for a backquote, and what is to be said of each.
var mistakes = map[string]string{
	"[a](gone.md)":                   "gone.md",
	"[a](../README.md#no-such-part)": "no heading",
	"See 'internal/gone'.":           "not in the checkout",
	"'''\nwords\n'''":                "nothing tests",
	"    indented":                   "nothing tests a block",
	"'''text\nmake demo\n'''":        "not mere text",
	"'''go examples/custom-scheduler/main.go\nfunc gone() {}\n'''": "not an excerpt",
	"'''sh\nfrobnicate\n'''":                                                  "frobnicate",
	"Run 'make dmeo'.":                                                        "dmeo",
	"'''sh\nmake demo TRAIL=x\n'''":                                           "TRAIL",
	"'''sh\ntrue | kubectl ebb top --wide\n'''":                               "unknown flag: --wide",
	"'''sh\nkubectl ebb simulate\n'''":                                        "required flag",
	"'''sh\nhelm uninstall ebb --quickly\n'''":                                "--quickly",
	"Pass '--set agent.dry=true'.":                                            "'dry'",
	"'''sh\nbin/ebb-agent --dry\n'''":                                         "no flag --dry",
	"'''sh\ngo test ./internal/model/qos -run Gone\n'''":                      "matches no",
	"'''sh\ngo test ./internal/model/qos -gone\n'''":                          "no flag -gone",
	"'''console snapshot\n$ kubectl ebb top\nNODES\n'''":                      "it prints",
	"'''yaml\nspec: {}\n'''":                                                  "kind is missing",
	"'''yaml Pod\nspec: {nodename: a}\n'''":                                   "spec.nodename",
	"'''yaml values\nscheduler: {strategy: best}\n'''":                        "strategy",
	"'''yaml profile\nplugin: {}\n'''":                                        "profiles[0].plugin",
	"'''yaml QoSAwarePreemptionArgs\nsorting: {plugins: [{name: Best}]}\n'''": "Best",
	"'''yaml CustomNodeResource\nstatus: {topologyPolicy: Odd}\n'''":          "not a known policy",
	"'''json terms\n{\"gpu\": {}}\n'''":                                       "gpu",
}

func (r *reader) pages() (pages []*page) {
	r.Must(fs.WalkDir(r.checkout, ".", func(name string, _ fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == "bin" || name == "dist":
			return fs.SkipDir
		case path.Ext(name) == ".md" && !strings.HasPrefix(name, "."):
			pages = append(pages, parsePage(name, []byte(r.File(name))))
		}
		return nil
	}))
	return pages
}

func (r *reader) checkPage(p *page) error {
	var errs []error
	for _, link := range p.links {
		errs = append(errs, within("the link to "+link, r.checkLink(p, link)))
	}
	for _, span := range p.spans {
		errs = append(errs, within("`"+span+"`", r.checkSpan(span)))
	}
	for _, b := range p.blocks {
		errs = append(errs, within(fmt.Sprintf("%s:%d", p.path, b.line), r.checkBlock(b)))
	}
	return errors.Join(errs...)
}

func within(place string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", place, err)
}

func (r *reader) checkLink(from *page, link string) error {
	file, anchor, local := from.resolve(link)
	if !local {
		return nil
	}
	if _, err := fs.Stat(r.checkout, file); err != nil || anchor == "" {
		return err
	}
	if !slices.Contains(parsePage(file, []byte(r.File(file))).anchors, anchor) {
		return fmt.Errorf("%s has no heading with that anchor", file)
	}
	return nil
}

var example = regexp.MustCompile(`(?m)^(\$ |make |kubectl |helm |go test |apiVersion:)`)

func (r *reader) checkBlock(b block) error {
	switch {
	case strings.Contains(b.context, "/"):
		return r.checkExcerpt(b.text, b.context)
	case b.language == "sh":
		return r.checkScript(b.text)
	case b.language == "console":
		return r.checkSession(b.text, b.context == "snapshot")
	case b.language == "yaml" || b.language == "json":
		return r.checkData(b.text, b.context)
	case b.language != "text":
		return fmt.Errorf("nothing tests a block of the language %q; see CONTRIBUTING.md", b.language)
	case example.MatchString(b.text):
		return errors.New("this is not mere text: give it its language")
	default:
		return nil
	}
}

func (r *reader) checkExcerpt(text, file string) error {
	whole, err := fs.ReadFile(r.checkout, file)
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	if err == nil && !strings.Contains(words(string(whole)), words(text)) {
		return fmt.Errorf("it is not an excerpt of %s", file)
	}
	return err
}
