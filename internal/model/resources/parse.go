package resources

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// resource.ParseQuantity computes 10^exponent exactly, and a CRD's schema lets
// 1e-999999999 through. These limits keep one object from stalling the informer.
const maxQuantityLength = 64

var hugeExponent = regexp.MustCompile(`[eE][-+]?\d{4,}`)

// ParseList decodes an untyped map of quantities. nil is an empty one.
func ParseList(raw any, path *field.Path) (v1.ResourceList, error) {
	entries, ok := raw.(map[string]any)
	if raw != nil && !ok {
		return nil, field.TypeInvalid(path, field.OmitValueType{}, "must be a map of quantities")
	}
	list := make(v1.ResourceList, len(entries))
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		q, err := parseUntyped(entries[name])
		if err != nil {
			return nil, field.Invalid(path.Key(name), field.OmitValueType{}, err.Error())
		}
		list[v1.ResourceName(name)] = q
	}
	return list, nil
}

// ParseNonNegative is ParseList for a map in which no quantity may be negative.
func ParseNonNegative(raw any, path *field.Path) (v1.ResourceList, error) {
	list, err := ParseList(raw, path)
	for _, name := range slices.Sorted(maps.Keys(list)) {
		if q := list[name]; q.Sign() < 0 {
			return nil, field.Invalid(path.Key(string(name)), q.String(), "must not be negative")
		}
	}
	return list, err
}

func parseUntyped(raw any) (resource.Quantity, error) {
	switch value := raw.(type) {
	case int64:
		return *resource.NewQuantity(value, resource.DecimalSI), nil
	case float64:
		return resource.ParseQuantity(strconv.FormatFloat(value, 'g', -1, 64))
	case string:
		return ParseQuantity(value)
	default:
		return resource.Quantity{}, errors.New("must be a quantity")
	}
}

// ErrExcessive is for text that could take for ever to read as a quantity.
var ErrExcessive = errors.New("a quantity has at most 64 characters and a 3-digit exponent")

// IsExcessive reports whether Parse would return ErrExcessive.
func IsExcessive(text []byte) bool { return len(text) > maxQuantityLength || hugeExponent.Match(text) }

// ParseQuantity is resource.ParseQuantity for text that nothing has validated.
func ParseQuantity(text string) (resource.Quantity, error) {
	if IsExcessive([]byte(text)) {
		return resource.Quantity{}, ErrExcessive
	}
	return resource.ParseQuantity(text)
}
