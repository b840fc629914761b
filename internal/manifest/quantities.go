package manifest

import (
	"strings"

	"github.com/ebb-scheduler/ebb/internal/quantity"
)

// standIn is a sound number and a sound string, but no quantity: its exponent overflows.
const standIn = "1e-99999999999999999999"

// checkQuantities refuses a quantity such as 1e-999999999, which would never finish
// decoding. Only the decoder knows a quantity from a commit hash in a label, so
// it is first given the document with a stand-in for all that looks like one.
func checkQuantities(document []byte, into any) error {
	masked := maskExcessive(document)
	if masked == nil {
		return nil
	}
	if err := tryDecoding(masked, into); err != nil {
		return locate(err, masked, into)
	}
	return nil
}

// maskExcessive returns nil if no word of the document is an excessive quantity.
func maskExcessive(document []byte) (masked []byte) {
	copied := 0
	for start, end := 0, 0; start < len(document); start = end + 1 {
		numeric := true
		for end = start; end < len(document) && inWord(document[end]); end++ {
			numeric = numeric && strings.IndexByte("0123456789+-.eEinumkKMGTP", document[end]) >= 0
		}
		if numeric && end-start >= len("e1000") && quantity.Excessive(document[start:end]) {
			masked, copied = append(append(masked, document[copied:start]...), standIn...), end
		}
	}
	if masked == nil {
		return nil
	}
	return append(masked, document[copied:]...)
}

// inWord takes in a backslash, so that no escape is cut apart.
func inWord(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '+' || c == '-' || c == '.' || c == '\\'
}
