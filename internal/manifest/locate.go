package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"

	"github.com/ebb-scheduler/ebb/internal/quantity"
)

// locate adds the faulty field to a decoding error. The decoder gives no list
// indexes, and no path at all for a bad quantity or time, so this decodes ever
// smaller parts of the document until one value is left.
func locate(cause error, document json.RawMessage, into any) error {
	decode := func(p part, value json.RawMessage) error {
		return tryDecoding([]byte(p.before+string(value)+p.after), into)
	}
	faulty := part{value: document}
	for {
		children, emptied := faulty.children()
		if len(children) == 0 || decode(faulty, emptied) != nil {
			break // It is at fault whatever it holds.
		}
		i := slices.IndexFunc(children, func(p part) bool { return decode(p, p.value) != nil })
		if i < 0 {
			break
		}
		faulty = children[i]
	}
	if faulty.path == nil {
		return cause
	}
	err := decode(faulty, faulty.value)
	if errors.Is(err, resource.ErrSuffix) && bytes.Contains(faulty.value, []byte(standIn)) {
		return fmt.Errorf("%s: %w", faulty.path, quantity.ErrExcessive)
	}
	return fmt.Errorf("%s: %.64s %s", faulty.path, faulty.value, complaint(err))
}

// tryDecoding decodes into a new value of the type that like points to.
func tryDecoding(document []byte, like any) error {
	return kjson.UnmarshalCaseSensitivePreserveInts(document, reflect.New(reflect.TypeOf(like).Elem()).Interface())
}

// A part is a value, with the JSON around it that makes it a document of its own.
type part struct {
	path          *field.Path
	before, after string
	value         json.RawMessage
}

// children returns the parts within a map or list, and its value without them.
func (p part) children() (children []part, emptied json.RawMessage) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(p.value, &fields) == nil {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			key, _ := json.Marshal(name) // A string always encodes.
			children = append(children, part{p.path.Child(name), p.before + "{" + string(key) + ":", "}" + p.after, fields[name]})
		}
		return children, json.RawMessage("{}")
	}
	var items []json.RawMessage
	if json.Unmarshal(p.value, &items) == nil {
		for i, item := range items {
			children = append(children, part{p.path.Index(i), p.before + "[", "]" + p.after, item})
		}
	}
	return children, json.RawMessage("[]")
}

// complaint words a decoding error for someone who writes YAML, not Go.
func complaint(err error) string {
	if errors.Is(err, resource.ErrFormatWrong) || errors.Is(err, resource.ErrSuffix) || errors.Is(err, resource.ErrNumeric) {
		return "is not a quantity, such as 500m, 2 or 4Gi"
	}
	var mismatch *json.UnmarshalTypeError
	if errors.As(err, &mismatch) {
		switch mismatch.Type.Kind() {
		case reflect.String:
			return "must be a string: put it in quotes"
		case reflect.Bool:
			return "must be true or false, without quotes"
		case reflect.Int32, reflect.Int64:
			return fmt.Sprintf("must be a whole number that fits %d bits, without quotes", mismatch.Type.Bits())
		case reflect.Slice:
			return "must be a list"
		case reflect.Map, reflect.Struct:
			return "must be a map"
		}
	}
	return fmt.Sprintf("is not valid: %v", err)
}
