package manifest

import (
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"
)

// Origin is where an object was read.
type Origin struct {
	File string
	// Document counts from 1, leaving out empty documents.
	Document int
	// Item counts a List's items from 1. It is 0 outside a List.
	Item int
}

func (o Origin) String() string {
	if o.Item == 0 {
		return fmt.Sprintf("%s, document %d", o.File, o.Document)
	}
	return fmt.Sprintf("%s, document %d, item %d", o.File, o.Document, o.Item)
}

// An Object is a Kubernetes object of any kind, not yet decoded.
type Object struct {
	metav1.TypeMeta
	Namespace, Name string
	Origin          Origin
	// JSON is the object as it was written. In a PodList and the like it may lack its type.
	JSON json.RawMessage
}

// String names the object and its origin: "jobs.yaml, document 2 (Job train)".
func (o Object) String() string {
	if o.Kind == "" {
		return o.Origin.String()
	}
	return fmt.Sprintf("%s (%s)", o.Origin, strings.TrimSpace(o.Kind+" "+o.Name))
}

// Wrap puts the object's name and origin before an error.
func (o Object) Wrap(err error) error {
	return fmt.Errorf("%s: %w", o, err)
}

// Decode fills the struct that into points to, and refuses unknown and
// repeated fields. Its errors name the origin and the field.
func (o Object) Decode(into any) error {
	if err := checkQuantities(o.JSON, into); err != nil {
		return o.Wrap(err)
	}
	slips, err := kjson.UnmarshalStrict(o.JSON, into)
	if err != nil {
		return o.Wrap(locate(err, o.JSON, into))
	}
	if len(slips) == 0 {
		return nil
	}
	messages := make([]string, len(slips))
	for i, slip := range slips {
		messages[i] = slip.Error()
	}
	return fmt.Errorf("%s: %s", o, strings.Join(messages, "; "))
}

// DecodeKnown is Decode for what a cluster wrote: it drops unknown fields,
// which a newer Kubernetes may have added.
func (o Object) DecodeKnown(into any) error {
	if err := checkQuantities(o.JSON, into); err != nil {
		return o.Wrap(err)
	}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(o.JSON, into); err != nil {
		return o.Wrap(locate(err, o.JSON, into))
	}
	return nil
}
