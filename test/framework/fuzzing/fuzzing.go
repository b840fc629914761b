// Package fuzzing holds what fuzz targets share. The engine itself fails an
// input that panics, or that takes ten seconds.
package fuzzing

import (
	"maps"
	"runtime/metrics"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// What a parser may allocate: room for tables that are built on first use, and a multiple of its input.
const (
	baseBytes    = 32 << 20
	bytesPerByte = 4 << 10
)

// Bounded runs parse, and fails if it allocates out of proportion to an input of that size.
func Bounded(t *testing.T, size int, parse func()) {
	t.Helper()
	before := allocated()
	parse()
	if used := allocated() - before; used > baseBytes+bytesPerByte*uint64(size) {
		t.Fatalf("an input of %d bytes took %d MiB", size, used>>20)
	}
}

func allocated() uint64 {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}

// oddValues seed a graft, as JSON or else as strings.
var oddValues = []string{"null", "[null]", "{}", "-1", "9223372036854775807", "1e-999999999x", `"1e-999999999"`, `"9e999999999"`, `""`, "\x1b[2J"}

// Grafts fuzzes sound documents, in YAML or JSON, with two of their values
// replaced. Changing their bytes would seldom get past the syntax.
func Grafts(f *testing.F, documents []string, check func(t *testing.T, document []byte)) {
	sound := make([][]byte, len(documents))
	for i, document := range documents {
		var err error
		if sound[i], err = yaml.YAMLToJSON([]byte(document)); err != nil {
			f.Fatal(err)
		}
		f.Add(uint8(i), uint8(0), "", uint8(0), "")
		for j, value := range oddValues {
			f.Add(uint8(i), uint8(1+7*j), value, uint8(0), "")
		}
	}
	f.Fuzz(func(t *testing.T, which, first uint8, firstValue string, second uint8, secondValue string) {
		var root any
		if err := json.Unmarshal(sound[int(which)%len(sound)], &root); err != nil {
			t.Fatal(err)
		}
		graft(root, first, firstValue)
		graft(root, second, secondValue)
		document, err := json.Marshal(root)
		if err != nil {
			t.Fatal(err)
		}
		defer func() {
			if t.Failed() {
				t.Logf("document: %s", document)
			}
		}()
		Bounded(t, len(document), func() { check(t, document) })
	})
}

// graft replaces the nth value below root, counting from 1 and round again. 0 replaces none.
func graft(root any, n uint8, text string) {
	places := placesIn(root)
	if n == 0 || len(places) == 0 {
		return
	}
	var value any
	if json.Unmarshal([]byte(text), &value) != nil {
		value = text
	}
	places[int(n-1)%len(places)](value)
}

// placesIn returns a setter for each value below node.
func placesIn(node any) (places []func(any)) {
	switch node := node.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			places = append(append(places, func(value any) { node[key] = value }), placesIn(node[key])...)
		}
	case []any:
		for i := range node {
			places = append(append(places, func(value any) { node[i] = value }), placesIn(node[i])...)
		}
	}
	return places
}
