package preempt

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ebb-scheduler/ebb/apis/config"
	"github.com/ebb-scheduler/ebb/pkg/victims"
)

// fixed is a checker that always gives the verdict it is named after.
type fixed string

func (f fixed) Name() string { return string(f) }

func (f fixed) Check(victims.Case) victims.Answer {
	return victims.Answer{Verdict: map[fixed]victims.Verdict{"allow": victims.Allow, "deny": victims.Deny}[f], LastResort: f == "reluctant"}
}

// parseChain reads collections separated by "|", each a list of verdicts and flags.
func parseChain(text string) chain {
	var ch chain
	for words := range strings.SplitSeq(text, "|") {
		var col collection
		for word := range strings.FieldsSeq(words) {
			switch word {
			case "+quick":
				col.enableQuickPass = true
			case "+force":
				col.forceQuickPass = true
			case "+reject":
				col.rejectNotSure = true
			default:
				col.checkers = append(col.checkers, fixed(word))
			}
		}
		ch = append(ch, col)
	}
	return ch
}

func TestChain(t *testing.T) {
	for text, want := range map[string]string{
		"allow":                               "accepted",
		"unsure":                              "refused: no checker allowed the victims",
		"unsure | allow | unsure":             "accepted",
		"allow | deny":                        "refused: victims are refused by deny",
		"allow deny":                          "accepted",
		"unsure deny allow":                   "refused: victims are refused by deny",
		"allow | unsure +reject":              "refused: no checker allowed the victims",
		"unsure allow +reject":                "accepted",
		"unsure +quick +force | allow | deny": "refused: victims are refused by deny",
		"allow +force | deny":                 "accepted",
		"allow +force +quick | deny":          "accepted",
		"deny | allow +force":                 "refused: victims are refused by deny",
		"allow +quick | unsure":               "accepted",
		"allow +quick | deny":                 "last resort: victims are refused by deny",
		"allow +quick | unsure +reject":       "last resort: no checker allowed the victims",
		"allow +quick | allow | deny":         "last resort: victims are refused by deny",
		"allow +quick | allow +force | deny":  "last resort: victims are refused by deny",
		"reluctant | allow":                   "last resort: victims are refused by reluctant",
		"allow | reluctant | deny":            "refused: victims are refused by deny",
	} {
		r, got := parseChain(text).rule(victims.Case{}, nil), "accepted"
		if r.rejected {
			got = "refused: " + r.rejection.Reason
		} else if r.rejection != nil {
			got = "last resort: " + r.rejection.Reason
		}
		if got != want {
			t.Errorf("chain %q: got %q, want %q", text, got, want)
		}
	}
}

func TestNewPolicyNamesEveryUnknownRule(t *testing.T) {
	args := defaultArgs()
	args.VictimSearching.PluginCollections[1].Plugins = rules("PreemptibilityChecker", "LeastVictims")
	args.Sorting.Plugins = rules("PDBChecker")
	_, err := NewPolicy(field.NewPath("args"), args, Rules{Checkers: []victims.Checker{fixed("mine")}})
	for _, want := range []string{
		`args.victimSearching.pluginCollections[1].plugins[1].name: Unsupported value: "LeastVictims"`,
		`"PDBChecker", "mine"`,
		`args.sorting.plugins[0].name: Unsupported value: "PDBChecker"`,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want it to contain %s", err, want)
		}
	}
}

func TestNewPolicyRefusesToShadowABuiltInRule(t *testing.T) {
	if _, err := NewPolicy(nil, defaultArgs(), Rules{Checkers: []victims.Checker{fixed("PDBChecker")}}); err == nil {
		t.Error("a second PDBChecker was accepted")
	}
}

func TestUnreachable(t *testing.T) {
	args := defaultArgs()
	if got := mustPolicy(t, args, Rules{}).Unreachable(); len(got) > 0 {
		t.Errorf("unreachable by default: %v", got)
	}
	args.VictimSearching.PluginCollections = []config.CheckerCollection{{Plugins: rules("PodLauncherChecker", "PriorityValueChecker", "PDBChecker")}}
	if diff := cmp.Diff([]string{"PDBChecker"}, mustPolicy(t, args, Rules{}).Unreachable()); diff != "" {
		t.Errorf("unreachable (-want +got):\n%s", diff)
	}
}
