package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"
	"iter"

	"golang.org/x/tools/go/packages"
)

// source is type-checked packages, without their tests.
type source []*packages.Package

// loadSource takes the types of dependencies from the build cache, so it is quick after a build.
func loadSource(dir string, patterns ...string) (source, error) {
	mode := packages.NeedName | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: mode}, patterns...)
	if err == nil && packages.PrintErrors(loaded) > 0 {
		err = errors.New("the code does not compile")
	}
	return loaded, err
}

// every yields the nodes of one type, each with its package.
func every[N ast.Node](s source) iter.Seq2[unit, N] {
	return func(yield func(unit, N) bool) {
		for _, pkg := range s {
			for _, file := range pkg.Syntax {
				for node := range ast.Preorder(file) {
					if n, ok := node.(N); ok && !yield(unit{pkg}, n) {
						return
					}
				}
			}
		}
	}
}

// A unit is a package, for questions about its syntax.
type unit struct{ *packages.Package }

// text returns the value of a constant string, however it is spelt.
func (u unit) text(expr ast.Expr) (string, bool) {
	if value := u.TypesInfo.Types[expr].Value; value != nil && value.Kind() == constant.String {
		return constant.StringVal(value), true
	}
	return "", false
}

// typeName returns the package and name of an expression's type, or of what it points to.
func (u unit) typeName(expr ast.Expr) (pkg, name string) {
	t := u.TypesInfo.TypeOf(expr)
	if pointer, ok := t.(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if named, ok := types.Unalias(t).(*types.Named); ok && named.Obj().Pkg() != nil {
		return named.Obj().Pkg().Path(), named.Obj().Name()
	}
	return "", ""
}

func (u unit) errorf(at ast.Node, format string, args ...any) error {
	return fmt.Errorf("%s: %s", u.Fset.Position(at.Pos()), fmt.Sprintf(format, args...))
}
