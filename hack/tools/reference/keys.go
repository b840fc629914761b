package main

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"go/ast"
	"go/types"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

//go:embed keys.yaml
var keysFile []byte

// A catalogue describes the keys that the code and the chart name.
type catalogue struct {
	Sections []keySection
	// Others are patterns for what looks like a key and is none of ebb's.
	Others []string
}

type keySection struct {
	Title, Note string
	// Tenants may write these keys, so SECURITY.md must say to what effect.
	Tenants bool
	Keys    []key
}

type key struct{ Key, Kind, Meaning string }

const keyPattern = `[a-z0-9][a-z0-9.-]*\.[a-z]+/[A-Za-z0-9][\w.-]*\w`

var (
	wholeKey  = regexp.MustCompile(`^` + keyPattern + `$`)
	keyInText = regexp.MustCompile(keyPattern)
	// Keys without a prefix, as CEL reads them.
	keyInCEL = regexp.MustCompile(`(?:labels|annotations)\[\??'([^']+)'\]`)
)

func writeKeys(p *page, s source) error {
	var c catalogue
	decoder := yaml.NewDecoder(bytes.NewReader(keysFile))
	decoder.KnownFields(true)
	found := keysInCode(s)
	security, err := os.ReadFile("SECURITY.md")
	if err := errors.Join(err, decoder.Decode(&c), addKeysInChart(found, filepath.Join(chartDir, "templates"))); err != nil {
		return err
	}
	p.paragraph("[SECURITY.md](../../SECURITY.md) says which of them protect a pod, and how to reserve those.")
	for _, section := range c.Sections {
		p.heading(2, section.Title)
		if section.Note != "" {
			p.paragraph(section.Note)
		}
		p.table("Key", "Kind", "Meaning")
		for _, k := range section.Keys {
			p.row(code(k.Key), k.Kind, k.Meaning)
		}
	}
	return c.check(found, string(security))
}

// check compares the catalogue with the keys that were found, each with a place.
func (c catalogue) check(found map[string]string, security string) error {
	var errs []error
	undescribed := maps.Clone(found)
	for _, section := range c.Sections {
		for _, k := range section.Keys {
			delete(undescribed, k.Key)
			if found[k.Key] == "" {
				errs = append(errs, fmt.Errorf("keys.yaml has %s, which neither the code nor the chart names", k.Key))
			}
			if section.Tenants && !strings.Contains(security, code(k.Key)) {
				errs = append(errs, fmt.Errorf("SECURITY.md does not say what a tenant can do with %s", k.Key))
			}
		}
	}
	others, err := regexp.Compile(`^(` + strings.Join(c.Others, "|") + `)$`)
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(undescribed)) {
		if !others.MatchString(key) {
			errs = append(errs, fmt.Errorf("%s: describe %s in hack/tools/reference/keys.yaml, or list it there under others", found[key], key))
		}
	}
	return errors.Join(errs...)
}

// keysInCode finds every constant, imported ones too, that has the form prefix/name
// or that indexes annotations or labels. The framework's keys for its own state are none.
func keysInCode(s source) map[string]string {
	found := map[string]string{}
	add := func(u unit, expr ast.Expr, key string) { found[key] = u.Fset.Position(expr.Pos()).String() }
	for u, expr := range every[ast.Expr](s) {
		_, typeName := u.typeName(expr)
		if key, ok := u.text(expr); ok && wholeKey.MatchString(key) && typeName != "StateKey" {
			add(u, expr, key)
		}
	}
	for u, index := range every[*ast.IndexExpr](s) {
		indexed := strings.ToLower(types.ExprString(index.X))
		if key, ok := u.text(index.Index); ok && (strings.Contains(indexed, "annotations") || strings.Contains(indexed, "labels")) {
			add(u, index, key)
		}
	}
	return found
}

func addKeysInChart(found map[string]string, templates string) error {
	return filepath.WalkDir(templates, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		// A JSON patch escapes the slash within a key.
		for _, key := range keyInText.FindAllString(strings.ReplaceAll(string(text), "~1", "/"), -1) {
			found[key] = path
		}
		for _, match := range keyInCEL.FindAllStringSubmatch(string(text), -1) {
			found[match[1]] = path
		}
		return err
	})
}
