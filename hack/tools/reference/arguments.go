package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

const argumentsPackage = "/apis/config/v1"

// A section is a struct of the arguments' package.
type section struct {
	unit
	fields []*ast.Field
}

func writeArguments(p *page, s source) error {
	sections := map[string]section{}
	for u, spec := range every[*ast.TypeSpec](s) {
		if fields, ok := spec.Type.(*ast.StructType); ok && strings.HasSuffix(u.PkgPath, argumentsPackage) {
			sections[spec.Name.Name] = section{u, slices.DeleteFunc(slices.Clone(fields.Fields.List), func(f *ast.Field) bool {
				_, name := u.typeName(f.Type)
				return name == "TypeMeta"
			})}
		}
	}
	plugins := findPlugins(s)
	if len(plugins) == 0 {
		return errors.New("no literal of the scheduler framework's Registry names ebb's plugins")
	}
	w := argumentWriter{page: p, sections: sections}
	var bare []string
	p.paragraph("A profile gives them under `pluginConfig`, as `{name: PLUGIN, args: {...}}`, in `v1` and `v1beta3` files alike.")
	for _, plugin := range plugins {
		if _, ok := sections[plugin+"Args"]; ok {
			p.heading(2, plugin)
			w.write(plugin + "Args")
		} else {
			bare = append(bare, plugin)
		}
	}
	p.heading(2, "Plugins without arguments")
	p.paragraph(code(bare...) + ".")
	p.heading(2, "Nested types")
	for i := 0; i < len(w.nested); i++ { // Writing one may add another.
		p.heading(3, w.nested[i])
		w.write(w.nested[i])
	}
	return errors.Join(w.errs...)
}

func findPlugins(s source) []string {
	names := map[string]bool{}
	for u, literal := range every[*ast.CompositeLit](s) {
		if pkg, name := u.typeName(literal); name == "Registry" && strings.HasSuffix(pkg, "/scheduler/framework/runtime") {
			for _, element := range literal.Elts {
				if name, ok := u.text(element.(*ast.KeyValueExpr).Key); ok {
					names[name] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

type argumentWriter struct {
	*page
	sections map[string]section
	nested   []string
	errs     []error
}

// capitalised finds the words that may name a field. One that starts a later sentence does not.
var capitalised = regexp.MustCompile(`(^|\bor |[^.] )([A-Z]\w+)`)

func (w *argumentWriter) write(name string) {
	s := w.sections[name]
	w.table("Field", "Type", "Meaning")
	for _, field := range s.fields {
		if field.Doc == nil || field.Tag == nil {
			w.errs = append(w.errs, s.errorf(field, "give this argument a comment and a JSON name"))
			continue
		}
		// Users know the fields by their JSON names.
		doc := capitalised.ReplaceAllStringFunc(strings.Join(strings.Fields(field.Doc.Text()), " "), func(match string) string {
			parts := capitalised.FindStringSubmatch(match)
			if parts[1] == "or " { // It ends a list of values.
				return match
			}
			return parts[1] + w.spell(parts[2])
		})
		w.row(code(jsonName(field.Tag.Value)), w.describe(s.TypesInfo.TypeOf(field.Type)), prose(doc))
	}
}

// spell returns the JSON name, as code, if the word is a field's Go name.
func (w *argumentWriter) spell(word string) string {
	for _, s := range w.sections {
		for _, field := range s.fields {
			if len(field.Names) > 0 && field.Names[0].Name == word && field.Tag != nil {
				return code(jsonName(field.Tag.Value))
			}
		}
	}
	return word
}

func jsonName(tag string) string {
	name, _, _ := strings.Cut(reflect.StructTag(strings.Trim(tag, "`")).Get("json"), ",")
	return name
}

// describe links to a struct that has comments of its own, and spells out any other.
func (w *argumentWriter) describe(t types.Type) string {
	switch shape := t.Underlying().(type) {
	case *types.Pointer:
		return w.describe(shape.Elem())
	case *types.Slice:
		return "list of " + w.describe(shape.Elem())
	case *types.Struct:
		if named, ok := t.(*types.Named); ok && strings.HasSuffix(named.Obj().Pkg().Path(), argumentsPackage) {
			name := named.Obj().Name()
			if slices.ContainsFunc(w.sections[name].fields, func(f *ast.Field) bool { return f.Doc != nil }) {
				if !slices.Contains(w.nested, name) {
					w.nested = append(w.nested, name)
				}
				return fmt.Sprintf("[%s](#%s)", name, strings.ToLower(name))
			}
		}
		var fields []string
		for i := range shape.NumFields() {
			fields = append(fields, code(jsonName(shape.Tag(i)))+": "+w.describe(shape.Field(i).Type()))
		}
		return "{" + strings.Join(fields, ", ") + "}"
	default:
		return shape.String()
	}
}
