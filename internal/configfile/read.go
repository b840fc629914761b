package configfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// maxFileSize is what a ConfigMap can hold.
const maxFileSize = 1 << 20

// Read returns a config file's content, unless it is too large to be one.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, errors.New("the file is larger than the limit of 1 MiB")
	}
	return data, err
}

// onlyDocument returns the one document that is not empty. Upstream would take
// the first, and silently drop any other.
func onlyDocument(data []byte) ([]byte, error) {
	text := transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop))
	reader := utilyaml.NewYAMLReader(bufio.NewReader(text))
	var documents [][]byte
	for {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		content, err := yaml.YAMLToJSON(document)
		if err != nil {
			return nil, err
		}
		if string(content) != "null" {
			documents = append(documents, document)
		}
	}
	if len(documents) != 1 {
		return nil, fmt.Errorf("the file holds %d YAML documents; it must hold exactly one %s", len(documents), kind)
	}
	return documents[0], nil
}
