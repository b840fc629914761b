// Command reference writes docs/reference from ebb's source, its chart and the
// --help of the programs in bin. It runs at the top of the checkout, and fails
// on whatever it finds there and cannot describe.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
)

const (
	chartDir  = "manifests/charts/ebb"
	outputDir = "docs/reference"
)

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	code, err := loadSource(".", "./apis/...", "./cmd/...", "./internal/...", "./pkg/...")
	if err != nil {
		return err
	}
	index := newPage("Reference")
	index.paragraph("`make generate` writes these pages from the code and the chart, and `make verify` fails if they are out of date.")
	index.table("Page", "Made from")
	var errs []error
	for _, p := range []struct {
		file, title, origin string
		write               func(*page, source) error
	}{
		{"arguments.md", "Plugin arguments", "The comments in `apis/config/v1`", writeArguments},
		{"flags.md", "Flags", "Each program's `--help`", writeFlags},
		{"annotations.md", "Annotations and labels", "`hack/tools/reference/keys.yaml`, checked against the keys in the code and the chart", writeKeys},
		{"metrics.md", "Metrics", "Their declarations in the code", writeMetrics},
		{"chart-values.md", "Chart values", "The chart's `values.yaml` and schema", writeValues},
	} {
		index.row(fmt.Sprintf("[%s](%s)", p.title, p.file), p.origin)
		text := newPage(p.title)
		if err := p.write(text, code); err != nil {
			errs = append(errs, fmt.Errorf("%s:\n%w", p.file, err))
			continue
		}
		errs = append(errs, os.WriteFile(filepath.Join(outputDir, p.file), text.Bytes(), 0o644))
	}
	return errors.Join(append(errs, os.WriteFile(filepath.Join(outputDir, "README.md"), index.Bytes(), 0o644))...)
}
