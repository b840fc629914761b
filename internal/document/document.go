// Package document splits a file of YAML or JSON, as people save it, into documents.
package document

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"

	yamlv3 "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// Split returns the documents that are not empty, as JSON. With an error it
// returns those before the faulty one.
func Split(data []byte) ([]json.RawMessage, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	// YAML ends a line at a lone CR too, but the splitter would then miss every document after the first.
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	next := yamlDocuments(text)
	if utilyaml.IsJSONBuffer(text) {
		next = jsonDocuments(text)
	}
	var documents []json.RawMessage
	for {
		switch document, err := next(); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return documents, err
		case len(document) > 0 && string(document) != "null":
			documents = append(documents, document)
		}
	}
}

// jsonDocuments reads as kubectl does: objects that follow one another, or YAML in flow style.
func jsonDocuments(text []byte) func() (json.RawMessage, error) {
	decoder := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096)
	return func() (document json.RawMessage, err error) {
		err = decoder.Decode(&document)
		return document, err
	}
}

// yamlDocuments, unlike kubectl, refuses a repeated key and counts lines from the top of the file.
func yamlDocuments(text []byte) func() (json.RawMessage, error) {
	reader, linesBefore := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text))), 0
	return func() (json.RawMessage, error) {
		source, err := reader.Read()
		if err != nil {
			return nil, err
		}
		document, err := yaml.YAMLToJSONStrict(source)
		if err != nil {
			document, err = withMergedKeys(append(bytes.Repeat([]byte("\n"), linesBefore), source...))
		}
		linesBefore += bytes.Count(source, []byte("\n")) + 1 // The reader drops the separator.
		return document, err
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
