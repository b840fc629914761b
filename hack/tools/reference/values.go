package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A value is a row of the page.
type value struct{ path, kind, fallback, meaning string }

// A valueGroup is a key at the top of the values.
type valueGroup struct {
	name, note string
	values     []value
}

func writeValues(p *page, _ source) error {
	values, valuesErr := os.ReadFile(filepath.Join(chartDir, "values.yaml"))
	schemaText, schemaErr := os.ReadFile(filepath.Join(chartDir, "values.schema.json"))
	if err := errors.Join(valuesErr, schemaErr); err != nil {
		return err
	}
	groups, err := readValues(values, schemaText)
	p.paragraph("Helm refuses an unknown key or a bad value by name. A map is merged with its default; a list replaces it.")
	for _, group := range groups {
		p.heading(2, group.name)
		if group.note != "" {
			p.paragraph(prose(group.note))
		}
		p.table("Value", "Type", "Default", "Meaning")
		for _, v := range group.values {
			p.row(code(v.path), v.kind, code(v.fallback), prose(v.meaning))
		}
	}
	return err
}

type valueReader struct {
	// shared holds the meanings of the keys that every component has. The first component gives them.
	shared    map[string]string
	component *schema
	errs      []error
}

func readValues(values, schemaText []byte) (groups []valueGroup, _ error) {
	var document yaml.Node
	var root schema
	if err := errors.Join(yaml.Unmarshal(values, &document), json.Unmarshal(schemaText, &root)); err != nil {
		return nil, err
	}
	top, all := document.Content[0], shapeOf(&root, &root)
	r := valueReader{shared: map[string]string{}, component: root.Definitions["component"]}
	r.checkComplete("", top, all)
	for pair := range slices.Chunk(top.Content, 2) {
		name := pair[0].Value
		groups = append(groups, valueGroup{name, commentOf(pair), r.read(name, pair, all.child(name), "")})
	}
	return groups, errors.Join(r.errs...)
}

// read returns the rows for a key and its value. One without a comment takes that of the map that it is in.
func (r *valueReader) read(path string, pair []*yaml.Node, s shape, inherited string) (rows []value) {
	node, meaning := pair[1], commentOf(pair)
	if key := pair[0].Value; key != "enabled" && s.has(func(s *schema) bool { return s == r.component.Properties[key] }) {
		r.shared[key] = cmp.Or(r.shared[key], meaning)
		meaning = r.shared[key]
	} else if node.Kind == yaml.MappingNode && node.Style != yaml.FlowStyle && len(s.keys()) > 0 {
		r.checkComplete(path+".", node, s)
		for child := range slices.Chunk(node.Content, 2) {
			rows = append(rows, r.read(path+"."+child[0].Value, child, s.child(child[0].Value), meaning)...)
		}
		return rows
	}
	// A map's comment speaks for all of its keys only if they are alike.
	if meaning == "" && s.patterned {
		meaning = inherited
	}
	if meaning == "" {
		r.errs = append(r.errs, fmt.Errorf("values.yaml:%d: give %s a comment", pair[0].Line, path))
	}
	if len(s.schemas) == 0 {
		r.errs = append(r.errs, fmt.Errorf("values.schema.json lacks %s", path))
	}
	var fallback any
	r.errs = append(r.errs, node.Decode(&fallback))
	text, err := json.Marshal(fallback)
	r.errs = append(r.errs, err)
	return []value{{path, s.describe(), strings.NewReplacer(`,"`, `, "`, `":`, `": `).Replace(string(text)), meaning}}
}

// checkComplete notes the keys that only the schema has, unless it describes them as not ebb's.
func (r *valueReader) checkComplete(prefix string, node *yaml.Node, s shape) {
	for _, key := range s.keys() {
		given := slices.ContainsFunc(node.Content, func(n *yaml.Node) bool { return n.Value == key })
		if !given && !s.child(key).has(func(s *schema) bool { return strings.HasSuffix(s.Description, "ebb does not read it.") }) {
			r.errs = append(r.errs, fmt.Errorf("values.yaml lacks %s%s, which the schema has", prefix, key))
		}
	}
}

// commentOf returns the comment right above a key, and the one beside it.
func commentOf(pair []*yaml.Node) string {
	paragraphs := strings.Split(pair[0].HeadComment+"\n", "\n\n")
	var words []string
	for line := range strings.Lines(paragraphs[len(paragraphs)-1] + pair[0].LineComment + "\n" + pair[1].LineComment) {
		words = append(words, strings.Fields(strings.TrimPrefix(line, "#"))...)
	}
	return strings.Join(words, " ")
}
