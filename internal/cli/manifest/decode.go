package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/api/resource"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// Decode fills the struct that into points to, and refuses unknown and
// repeated fields. Its errors name the origin and the field.
func (o Object) Decode(into any) error {
	if err := o.DecodeKnown(into); err != nil {
		return err
	}
	// Kubernetes' decoder lists them all, in the API server's words.
	slips, err := kjson.UnmarshalStrict(o.JSON, into)
	if err := errors.Join(append(slips, err)...); err != nil {
		return o.Wrap(errors.New(strings.ReplaceAll(err.Error(), "\n", "; ")))
	}
	return nil
}

// DecodeKnown is Decode for what a cluster wrote: it drops unknown fields,
// which a newer Kubernetes may have added.
func (o Object) DecodeKnown(into any) error {
	if untyped, ok := into.(*map[string]any); ok {
		return utiljson.Unmarshal(o.JSON, untyped) // It keeps whole numbers as int64, as unstructured objects must.
	}
	// Unlike Kubernetes' decoder, this one says where a bad value is.
	err := jsonv2.Unmarshal(o.JSON, into, decodeOptions)
	if bad, ok := errors.AsType[*jsonv2.SemanticError](err); ok {
		err = fmt.Errorf("%s: %s", pathOf(bad.JSONPointer), complaint(bad))
	}
	if err != nil {
		return o.Wrap(err)
	}
	return nil
}

var decodeOptions = jsonv2.JoinOptions(
	jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true),
	// A quantity such as 1e-999999999 would never finish decoding.
	jsonv2.WithUnmarshalers(jsonv2.UnmarshalFunc(func(text []byte, q *resource.Quantity) error {
		if resources.IsExcessive(bytes.Trim(text, `"`)) {
			return resources.ErrExcessive
		}
		if q.UnmarshalJSON(text) != nil {
			return fmt.Errorf("%.64s is not a quantity, such as 500m, 2 or 4Gi", text)
		}
		return nil
	})))

func pathOf(pointer jsontext.Pointer) (path *field.Path) {
	for token := range pointer.Tokens() {
		if index, err := strconv.Atoi(token); err == nil && path != nil {
			path = path.Index(index)
		} else {
			path = path.Child(token)
		}
	}
	return path
}

// complaint words a decoding error for someone who writes YAML, not Go.
func complaint(bad *jsonv2.SemanticError) string {
	switch kind := bad.GoType.Kind(); {
	case kind == reflect.Int32 || kind == reflect.Int64:
		return fmt.Sprintf("must be a whole number that fits %d bits, without quotes", bad.GoType.Bits())
	case bad.Err != nil:
		return bad.Err.Error()
	case kind == reflect.String:
		return "must be a string: put it in quotes"
	case kind == reflect.Bool:
		return "must be true or false, without quotes"
	case kind == reflect.Slice:
		return "must be a list"
	default:
		return "must be a map"
	}
}
