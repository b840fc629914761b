package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// schema is the part of JSON Schema that the chart uses to say which values there are.
type schema struct {
	Ref         string `json:"$ref"`
	Description string
	// Type is a name, or a list of them.
	Type             any
	Enum             []any
	Minimum, Maximum *float64
	Items            *schema
	AllOf, AnyOf     []*schema

	Properties, PatternProperties, Definitions map[string]*schema
}

// A shape is all the schemas that apply to one value.
type shape struct {
	root    *schema
	schemas []*schema
	// patterned is set if the value's key is one of several that a pattern allows.
	patterned bool
}

func shapeOf(root *schema, schemas ...*schema) shape {
	s := shape{root: root}
	for _, next := range schemas {
		if next == nil {
			continue
		}
		parts := slices.Concat(next.AllOf, next.AnyOf, []*schema{root.resolve(next.Ref)})
		s.schemas = slices.Concat(s.schemas, []*schema{next}, shapeOf(root, parts...).schemas)
	}
	return s
}

// resolve follows a reference such as #/definitions/profile/properties/name. It returns nil for none.
func (s *schema) resolve(ref string) *schema {
	path, ok := strings.CutPrefix(ref, "#/")
	if !ok {
		return nil
	}
	for step := range slices.Chunk(strings.Split(path, "/"), 2) {
		s = map[string]map[string]*schema{"definitions": s.Definitions, "properties": s.Properties}[step[0]][step[1]]
	}
	return s
}

func (s shape) has(test func(*schema) bool) bool { return slices.ContainsFunc(s.schemas, test) }

var alternatives = regexp.MustCompile(`^\^(\w*)\(([\w|]+)\)(\w*)\$$`)

// namesOf spells out a pattern such as ^(cpu|memory)Percent$. Any other pattern stands for itself.
func namesOf(pattern string) (names []string) {
	m := alternatives.FindStringSubmatch(pattern)
	if m == nil {
		return []string{pattern}
	}
	for middle := range strings.SplitSeq(m[2], "|") {
		names = append(names, m[1]+middle+m[3])
	}
	return names
}

func (s shape) keys() (keys []string) {
	for _, part := range s.schemas {
		keys = slices.AppendSeq(keys, maps.Keys(part.Properties))
		for pattern := range part.PatternProperties {
			keys = append(keys, namesOf(pattern)...)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (s shape) child(key string) shape {
	var named, patterned []*schema
	for _, part := range s.schemas {
		if child := part.Properties[key]; child != nil {
			named = append(named, child)
		}
		for pattern, child := range part.PatternProperties {
			if slices.Contains(namesOf(pattern), key) {
				patterned = append(patterned, child)
			}
		}
	}
	child := shapeOf(s.root, append(named, patterned...)...)
	child.patterned = len(named) == 0
	return child
}

func (s shape) describe() string {
	if keys := s.keys(); len(keys) > 0 {
		return "map with " + code(keys...)
	}
	for _, part := range s.schemas {
		switch {
		case part.Enum != nil:
			var choices []string
			for _, choice := range part.Enum {
				choices = append(choices, code(fmt.Sprint(choice)))
			}
			return strings.Join(choices, " or ")
		case part.Items != nil:
			return "list of " + shapeOf(s.root, part.Items).describe()
		case part.Type == "integer" && part.Minimum != nil && part.Maximum != nil:
			return fmt.Sprintf("integer, %v to %v", *part.Minimum, *part.Maximum)
		case part.Type != nil:
			return strings.NewReplacer("[", "", "]", "", " ", " or ", "object", "map").Replace(fmt.Sprint(part.Type))
		}
	}
	return ""
}
