package qos_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2/ktesting"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
)

type annotations = map[string]string

func annotated(a annotations) *v1.Pod {
	return &v1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: a}}
}

func parseFlags(t *testing.T, args ...string) (qos.Classifier, error) {
	t.Helper()
	var flags qos.Flags
	fs := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.AddTo(fs)
	if err := fs.Parse(args); err != nil {
		t.Fatal(err)
	}
	logger, _ := ktesting.NewTestContext(t)
	return flags.Classifier(logger)
}

func TestLevel(t *testing.T) {
	const key = qos.LevelAnnotation
	classifier, err := parseFlags(t,
		"--pod-annotation-qos-level-reclaimed-selector= tier = batch ,"+key+"=offline",
		"--pod-annotation-qos-level-reclaimed-selector=tier=spot",
		"--pod-annotation-qos-level-dedicated-selector=pin=",
		"--pod-annotation-qos-level-system-selector=role=system",
		"--pod-annotation-qos-level-shared-selector=role=web")
	if err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		annotations annotations
		want        qos.Level
		wantErr     error
	}{
		"no annotations":                     {nil, qos.Shared, nil},
		"a misspelt level":                   {annotations{key: "reclaimed_core"}, qos.Shared, qos.ErrInvalidLevel},
		"a selector matches":                 {annotations{"tier": "batch"}, qos.Reclaimed, nil},
		"a selector's key, other value":      {annotations{"tier": "web"}, qos.Shared, nil},
		"a selector contradicts a level":     {annotations{"tier": "batch", key: "shared_cores"}, qos.Shared, qos.ErrConflictingLevels},
		"two selectors contradict":           {annotations{"tier": "batch", "role": "system"}, qos.Shared, qos.ErrConflictingLevels},
		"invalid comes before conflicting":   {annotations{"tier": "batch", "role": "system", key: "x"}, qos.Shared, qos.ErrInvalidLevel},
		"two selectors agree":                {annotations{"tier": "spot", key: "reclaimed_cores"}, qos.Reclaimed, nil},
		"a selector reuses the built-in key": {annotations{key: "offline"}, qos.Reclaimed, nil},
		"the built-in value still works":     {annotations{key: "dedicated_cores"}, qos.Dedicated, nil},
		"an empty level is absent":           {annotations{key: "", "role": "system"}, qos.System, nil},
		"an empty selector value is exact":   {annotations{"pin": ""}, qos.Dedicated, nil},
		"case matters":                       {annotations{key: "Reclaimed_Cores"}, qos.Shared, qos.ErrInvalidLevel},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := classifier.Level(annotated(tc.annotations))
			if got != tc.want || !errors.Is(err, tc.wantErr) {
				t.Errorf("got %s, %v; want %s, %v", got, err, tc.want, tc.wantErr)
			}
		})
	}
}

func TestBadFlagItemsAreNamed(t *testing.T) {
	for _, flag := range []string{"--pod-annotation-qos-level-shared-selector", "--pod-annotation-qos-enhancements"} {
		for _, item := range []string{"tier", "a=b=c", "=b"} {
			_, err := parseFlags(t, flag+"="+item)
			if err == nil || !strings.Contains(err.Error(), flag+`: item "`+item+`"`) {
				t.Errorf("%s=%s: got %v, want an error naming both", flag, item, err)
			}
		}
	}
}

func TestEnhancement(t *testing.T) {
	const key = string(qos.MemoryEnhancement)
	classifier, err := parseFlags(t,
		"--pod-annotation-qos-enhancements="+key+"=first,"+key+"=second,unknown=third",
		"--qos-enhancement-default-values=numa_exclusive=true")
	if err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		annotations annotations
		want        qos.Enhancement // nil for an error
	}{
		"only defaults":           {annotations{"third": `{"a":"3"}`}, qos.Enhancement{"numa_exclusive": "true"}},
		"the pod beats a default": {annotations{key: `{"numa_exclusive":"false"}`}, qos.Enhancement{"numa_exclusive": "false"}},
		"standard beats alias":    {annotations{key: `{"a":"0"}`, "first": `{"a":"1"}`}, qos.Enhancement{"a": "0", "numa_exclusive": "true"}},
		"first alias wins":        {annotations{"first": `{"a":"1"}`, "second": `{"a":"2"}`}, qos.Enhancement{"a": "1", "numa_exclusive": "true"}},
		"later alias":             {annotations{"second": `{"a":"2"}`}, qos.Enhancement{"a": "2", "numa_exclusive": "true"}},
		"a value is no string":    {annotations{key: `{"numa_binding":true}`}, nil},
		"null":                    {annotations{key: `null`}, nil},
		"8 KiB":                   {annotations{key: `{}` + strings.Repeat(" ", 8190)}, qos.Enhancement{"numa_exclusive": "true"}},
		"a byte more":             {annotations{key: `{}` + strings.Repeat(" ", 8191)}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := classifier.Enhancement(annotated(tc.annotations), qos.MemoryEnhancement)
			if diff := cmp.Diff(tc.want, got); diff != "" || (err != nil) != (tc.want == nil) {
				t.Errorf("error %v, entries (-want +got):\n%s", err, diff)
			}
		})
	}
}
