package fuzz

import (
	"encoding/json"
	"maps"
	"math"
	"math/big"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/test/framework/fuzzing"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

// FuzzQuantity compares amounts with exact arithmetic.
func FuzzQuantity(f *testing.F) {
	for _, text := range []string{"500m", "1.5Gi", "1n", "-3", "8Ei", "9223372036854775807", "9223372036854775.808", "1e999", "1e-999", "1e-999999999"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		fuzzing.Bounded(t, len(text), func() {
			q, err := resources.ParseQuantity(text)
			if err != nil {
				return
			}
			decimal := q.DeepCopy()
			exact, _ := new(big.Rat).SetString(decimal.AsDec().String())
			for name, scale := range map[v1.ResourceName]int64{v1.ResourceCPU: 1000, v1.ResourceMemory: 1} {
				got, want := resources.AmountOf(name, q), roundedUp(new(big.Rat).Mul(exact, big.NewRat(scale, 1)))
				// Saturating goes by a float, and so may set in a little early.
				if got != want && (got != math.MaxInt64 || want < math.MaxInt64-1<<12) {
					t.Errorf("%q of %s is %d, want %d", text, name, got, want)
				}
				again, err := resources.ParseQuantity(resources.Quantity(name, got).String())
				if back := resources.AmountOf(name, again); err != nil || back != got {
					t.Errorf("%d of %s is written as %s, and read as %d, %v", got, name, resources.Quantity(name, got), back, err)
				}
			}
		})
	})
}

// roundedUp keeps within 0 and the largest int64.
func roundedUp(exact *big.Rat) int64 {
	whole, rest := new(big.Int).QuoRem(exact.Num(), exact.Denom(), new(big.Int))
	if rest.Sign() > 0 {
		whole.Add(whole, big.NewInt(1))
	}
	switch {
	case whole.Sign() < 0:
		return 0
	case !whole.IsInt64():
		return math.MaxInt64
	default:
		return whole.Int64()
	}
}

// FuzzQoS reads a pod's level and enhancement under an operator's flags.
func FuzzQoS(f *testing.F) {
	const memory = string(qos.MemoryEnhancement)
	f.Add("tier=batch", memory+"=numa", "numa_exclusive=true", "reclaimed_cores", "batch", `{"numa_binding":"true"}`)
	f.Add("tier=batch", memory+"=numa", "a=b", "shared_cores", "batch", `{"numa_binding":true}`)
	f.Add("tier", "a=b=c", "a=b", "Reclaimed", "", "null")
	f.Fuzz(func(t *testing.T, selector, alias, defaults, level, tier, enhancement string) {
		defaults = string([]rune(defaults)) // JSON cannot hold invalid UTF-8.
		var flags qos.Flags
		set := newFlagSet()
		flags.AddTo(set)
		err := set.Parse([]string{"--pod-annotation-qos-level-reclaimed-selector=" + selector, "--pod-annotation-qos-enhancements=" + alias, "--qos-enhancement-default-values=" + defaults})
		var classifier qos.Classifier
		if err == nil {
			classifier, err = flags.Classifier(klog.Background())
		}
		if wantNamed(t, err, "--pod-annotation-qos-", "--qos-enhancement-"); err != nil {
			return
		}

		pod := objects.Pod("p").Annotation(qos.LevelAnnotation, level).Annotation("tier", tier).Annotation(memory, enhancement).Obj()
		got, err := classifier.Level(pod)
		wantNamed(t, err, qos.LevelAnnotation)
		if !slices.Contains([]qos.Level{qos.Reclaimed, qos.Shared, qos.Dedicated, qos.System}, got) || err != nil && got != qos.Shared {
			t.Errorf("the level is %q, with the error %v", got, err)
		}
		// The selector can only make a pod reclaimed, so any other level is the pod's own word.
		if got != qos.Reclaimed && got != qos.Shared && string(got) != level {
			t.Errorf("the annotation %q gives %s", level, got)
		}

		entries, err := classifier.Enhancement(pod, qos.MemoryEnhancement)
		if wantNamed(t, err, "annotation "); err != nil || len(entries) == 0 {
			return
		}
		text, err := json.Marshal(entries)
		must(t, err)
		pod.Annotations[memory] = string(text)
		if again, err := classifier.WithoutDefaults().Enhancement(pod, qos.MemoryEnhancement); err != nil || !maps.Equal(again, entries) {
			t.Errorf("%s is read as %q, %v", text, again, err)
		}
	})
}
