package manifest

import (
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
