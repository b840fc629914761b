package kube

import "testing"

func TestExcerpt(t *testing.T) {
	for text, want := range map[string]string{
		"docker":        "docker",
		"a \"b\" %s":    `a "b" %s`,
		"größer als 10": "größer a",
		"a\nb":          `"a\nb"`,
		"\x1b[2J\x00":   `"\x1b[2J\x00"`,
		"\u202eabc":     `"\u202eabc"`,
		"12345678\n":    "12345678",
	} {
		if got := Excerpt(text, 8); got != want {
			t.Errorf("Excerpt(%q) = %s, want %s", text, got, want)
		}
	}
}
