package main

import (
	"bytes"
	"fmt"
	"strings"
)

// A page is Markdown in the making.
type page struct{ bytes.Buffer }

func newPage(title string) *page {
	p := &page{}
	fmt.Fprintf(p, "<!-- Written by `make generate`. Do not edit. -->\n\n# %s\n", title)
	return p
}

func (p *page) heading(level int, text string) { p.paragraph(strings.Repeat("#", level) + " " + text) }

func (p *page) paragraph(text string) { fmt.Fprintf(p, "\n%s\n", text) }

func (p *page) table(columns ...string) {
	p.WriteString("\n")
	p.row(columns...)
	fmt.Fprintf(p, "|%s\n", strings.Repeat("---|", len(columns)))
}

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		fmt.Fprintf(p, "| %s ", strings.ReplaceAll(strings.Join(strings.Fields(cell), " "), "|", `\|`))
	}
	p.WriteString("|\n")
}

// code sets each text that is not empty as code, with commas between them.
func code(texts ...string) string {
	var spans []string
	for _, text := range texts {
		if text != "" {
			spans = append(spans, "`"+text+"`")
		}
	}
	return strings.Join(spans, ", ")
}

var markup = strings.NewReplacer("*", `\*`, "<", `\<`, "$", `\$`, "[", `\[`)

// prose keeps text that was not written as Markdown from being read as such. Code spans stay.
func prose(text string) string {
	parts := strings.Split(strings.TrimSpace(text), "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = markup.Replace(parts[i])
	}
	return strings.Join(parts, "`")
}
