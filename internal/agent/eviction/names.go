package eviction

import "slices"

// Names selects plugins: "foo" is in, "-foo" is out, and "*" takes in those
// that are not mentioned. The first mention of a name wins.
type Names []string

// Has reports whether the plugin is selected.
func (n Names) Has(plugin string) bool {
	for _, item := range n {
		switch item {
		case plugin:
			return true
		case "-" + plugin:
			return false
		}
	}
	return slices.Contains(n, "*")
}
