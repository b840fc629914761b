package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

func parse(file string, text []byte) ([]Object, error) {
	documents, err := split(text)
	if err != nil {
		return nil, Object{Origin: Origin{File: file, Document: len(documents) + 1}}.Wrap(err)
	}
	var objects []Object
	for i, document := range documents {
		objects, err = appendObjects(objects, Object{Origin: Origin{File: file, Document: i + 1}, JSON: document})
		if err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// split returns the documents that are not empty, as JSON. With an error it
// returns those before the faulty one.
func split(text []byte) ([]json.RawMessage, error) {
	if !utilyaml.IsJSONBuffer(text) {
		return yamlDocuments(text)
	}
	// JSON objects may follow one another, as jq prints them.
	var documents []json.RawMessage
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		rest := text[decoder.InputOffset():]
		var document json.RawMessage
		switch err := decoder.Decode(&document); {
		case err == nil:
			documents = append(documents, document)
		case errors.Is(err, io.EOF):
			return documents, nil
		case len(documents) > 1 || len(documents) == 1 && utilyaml.IsJSONBuffer(rest):
			return documents, err // The YAML parser would drop all but the first.
		default:
			return yamlDocuments(text)
		}
	}
}

func yamlDocuments(text []byte) ([]json.RawMessage, error) {
	var documents []json.RawMessage
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for linesBefore := 0; ; {
		source, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return documents, err
		}
		document, err := yaml.YAMLToJSONStrict(source)
		if err != nil {
			// Padded, so that the error counts lines from the top of the file.
			if document, err = withMergedKeys(append(bytes.Repeat([]byte("\n"), linesBefore), source...)); err != nil {
				return documents, err
			}
		}
		if string(document) != "null" {
			documents = append(documents, document)
		}
		linesBefore += bytes.Count(source, []byte("\n")) + 1 // The reader drops the separator.
	}
}

// withMergedKeys converts a document that may override keys merged in with
// "<<". Kubernetes' parser takes those for duplicates; its successor does not.
func withMergedKeys(source []byte) ([]byte, error) {
	document, err := yaml.YAMLToJSON(source)
	if err != nil {
		return nil, err
	}
	return document, yamlv3.Unmarshal(source, new(any))
}

// appendObjects adds the object, or the items of a List. The object comes with
// the type that it has if it states none.
func appendObjects(objects []Object, o Object) ([]Object, error) {
	if !utilyaml.IsJSONBuffer(o.JSON) {
		return nil, o.Wrap(errors.New("not a Kubernetes object, which is a map with apiVersion and kind"))
	}
	header := struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        struct {
			Namespace string `json:"namespace"`
			Name      string `json:"name"`
		} `json:"metadata"`
	}{TypeMeta: o.TypeMeta}
	if err := o.DecodeKnown(&header); err != nil {
		return nil, err
	}
	if header.Kind == "" {
		return nil, o.Wrap(errors.New("kind is missing"))
	}
	o.TypeMeta, o.Namespace, o.Name = header.TypeMeta, header.Metadata.Namespace, header.Metadata.Name
	if o.APIVersion == "" {
		return nil, o.Wrap(errors.New("apiVersion is missing"))
	}
	// A custom kind may end in List too, but its objects have names.
	itemKind, isList := strings.CutSuffix(o.Kind, "List")
	if !isList || (itemKind != "" && o.Name != "") {
		return append(objects, o), nil
	}

	var list struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        json.RawMessage   `json:"metadata"`
		Items           []json.RawMessage `json:"items"`
	}
	if err := o.Decode(&list); err != nil {
		return nil, err
	}
	for i, content := range list.Items {
		item := Object{Origin: o.Origin, JSON: content}
		if o.Origin.Item == 0 {
			item.Origin.Item = i + 1
		}
		if itemKind != "" {
			item.APIVersion, item.Kind = o.APIVersion, itemKind
		}
		var err error
		if objects, err = appendObjects(objects, item); err != nil {
			return nil, err
		}
	}
	return objects, nil
}
