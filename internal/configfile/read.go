package configfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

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

// onlyDocument returns the one document that is not empty. Upstream would take
// the first, and silently drop any other.
func onlyDocument(data []byte) ([]byte, error) {
	documents, err := document.Split(data)
	if err != nil {
		return nil, err
	}
	if len(documents) != 1 {
		return nil, fmt.Errorf("the file holds %d YAML documents; it must hold exactly one %s", len(documents), kind)
	}
	return jsonString.ReplaceAllFunc(documents[0], quoteForYAML), nil
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// quoteForYAML respells a JSON string for the YAML decoder, which knows neither \/ nor surrogate pairs.
func quoteForYAML(quoted []byte) []byte {
	var text string
	utilruntime.Must(json.Unmarshal(quoted, &text)) // It comes from a valid document.
	return strconv.AppendQuoteToASCII(nil, text)
}
