package kube

import (
	"fmt"
	"strconv"
	"strings"
)

// Excerpt returns up to that many characters of the text, quoted if any is not printable.
func Excerpt(text string, limit int) string {
	text = fmt.Sprintf("%.*s", limit, text)
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
