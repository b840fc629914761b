package manual

import (
	"bytes"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// A page is what there is to test in a Markdown file.
type page struct {
	path                  string
	anchors, links, spans []string
	blocks                []block
}

// A block is code between fences. The first fence gives its language, and may add a word of context.
type block struct {
	line                    int
	language, context, text string
}

func parsePage(path string, source []byte) *page {
	p := &page{path: path}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	walk(document, func(node ast.Node) {
		switch node := node.(type) {
		case *ast.Heading:
			p.addAnchor(textOf(node, source))
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.CodeSpan:
			p.spans = append(p.spans, strings.ReplaceAll(textOf(node, source), "\n", " "))
		case *ast.CodeBlock, *ast.FencedCodeBlock:
			p.blocks = append(p.blocks, blockOf(node, source))
		}
	})
	return p
}

func walk(root ast.Node, visit func(ast.Node)) {
	visit(root)
	for child := root.FirstChild(); child != nil; child = child.NextSibling() {
		walk(child, visit)
	}
}

func textOf(root ast.Node, source []byte) (text string) {
	walk(root, func(node ast.Node) {
		if part, ok := node.(*ast.Text); ok {
			text += string(part.Value(source))
		}
	})
	return text
}

func blockOf(node ast.Node, source []byte) block {
	b := block{text: string(node.Lines().Value(source))}
	if fenced, ok := node.(*ast.FencedCodeBlock); ok && fenced.Info != nil {
		b.language, b.context, _ = strings.Cut(string(fenced.Info.Value(source)), " ")
	}
	if node.Lines().Len() > 0 {
		b.line = bytes.Count(source[:node.Lines().At(0).Start], []byte("\n"))
	}
	return b
}

var notInAnchors = regexp.MustCompile(`[^\pL\pN_ -]`)

// addAnchor names a heading as GitHub does.
func (p *page) addAnchor(heading string) {
	name := strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := name
	for repeat := 1; slices.Contains(p.anchors, anchor); repeat++ {
		anchor = fmt.Sprintf("%s-%d", name, repeat)
	}
	p.anchors = append(p.anchors, anchor)
}

// resolve returns where a link leads, by its path from the top of the checkout.
func (p *page) resolve(link string) (file, anchor string, local bool) {
	switch target, err := url.Parse(link); {
	case err != nil:
		return link, "", true
	case target.IsAbs():
		return "", "", false
	case target.Path == "":
		return p.path, target.Fragment, true
	default:
		return path.Join(path.Dir(p.path), target.Path), target.Fragment, true
	}
}

func (p *page) linksTo(other *page) bool {
	return p != other && slices.ContainsFunc(p.links, func(link string) bool {
		file, _, _ := p.resolve(link)
		return file == other.path
	})
}
