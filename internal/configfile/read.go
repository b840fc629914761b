package configfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	kjson "sigs.k8s.io/json"

	"github.com/ebb-scheduler/ebb/internal/document"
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

// onlyDocument returns the one document that is not empty, as JSON. Upstream would
// take the first, and silently drop any other.
func onlyDocument(data []byte) ([]byte, error) {
	documents, err := document.Split(data)
	if err != nil {
		return nil, err
	}
	if len(documents) != 1 {
		return nil, fmt.Errorf("the file holds %d YAML documents; it must hold exactly one %s", len(documents), kind)
	}
	// Encoding it anew turns 2.0 into 2, which a field for whole numbers takes.
	var value any
	repeated, err := kjson.UnmarshalStrict(documents[0], &value)
	if err := errors.Join(append(repeated, err)...); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}
