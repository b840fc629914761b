package kube

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	yamlv3 "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	utilio "k8s.io/utils/io"
)

// Documents returns the documents of a YAML or JSON file that are not empty, as JSON. It reads
// as kubectl does, in UTF-8 or UTF-16. With an error it returns those before the faulty one.
func Documents(data []byte) (documents []json.RawMessage, _ error) {
	decoder := utilyaml.NewYAMLOrJSONDecoder(transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop)), 4096)
	for {
		var document json.RawMessage
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return documents, err
		case len(document) > 0 && string(document) != "null":
			documents = append(documents, document)
		}
	}
}

// CheckNothingDropped is for a file that a person wrote, of which Documents returned that many. kubectl's reader
// drops all but the last of repeated keys, and what follows a separator that it does not know, without a word.
func CheckNothingDropped(data []byte, documents int) error {
	if json.Valid(data) {
		return nil // It is passed on whole.
	}
	for decoder := yamlv3.NewDecoder(bytes.NewReader(data)); documents >= 0; {
		var document any
		if err := decoder.Decode(&document); errors.As(err, new(*yamlv3.TypeError)) {
			return err
		} else if err != nil {
			return nil // The end, or JSON that is not YAML.
		} else if document != nil {
			documents--
		}
	}
	return errors.New("documents must be separated by a line of ---, and lines must end in LF or CRLF")
}

// ReadFile returns a file's content, unless it has more than 1 MiB, which is what a ConfigMap can hold.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := utilio.ReadAtMost(file, 1<<20+1) // It fails on reaching its limit, and not only past it.
	if errors.Is(err, utilio.ErrLimitReached) {
		return nil, fmt.Errorf("%s is larger than the limit of 1 MiB", path)
	}
	return data, err
}
