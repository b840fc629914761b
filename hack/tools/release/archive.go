package main

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// archive writes the NAME=SOURCE entries under one folder that is named as the archive is.
func (b build) archive(out io.Writer, target string, entries []string) error {
	files := tree{}
	for _, entry := range entries {
		name, source, _ := strings.Cut(entry, "=")
		if err := files.add(name, source); err != nil {
			return fmt.Errorf("add %s: %w", entry, err)
		}
	}
	var sums []byte
	for _, name := range slices.Sorted(maps.Keys(files)) {
		sums = appendChecksum(sums, name, files[name].data)
	}
	files["SHA256SUMS"] = file{data: sums}

	inFolder := tree{}
	for name, f := range files {
		inFolder[path.Join(strings.TrimSuffix(filepath.Base(target), ".tar.gz"), name)] = f
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	if err := errors.Join(inFolder.writeTar(compressor, b.time()), compressor.Close()); err != nil {
		return err
	}
	if err := os.WriteFile(target, packed.Bytes(), 0o644); err != nil {
		return err
	}
	fmt.Fprintln(out, "Wrote", target)
	return os.WriteFile(target+".sha256", appendChecksum(nil, filepath.Base(target), packed.Bytes()), 0o644)
}

// add puts a file, or all that is in a folder, in the tree under name.
func (t tree) add(name, source string) error {
	return filepath.Walk(source, func(at string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		within, err := filepath.Rel(source, at)
		if err != nil {
			return err
		}
		data, err := os.ReadFile(at)
		t[path.Join(name, filepath.ToSlash(within))] = file{data: data, executable: info.Mode()&0o100 != 0}
		return err
	})
}

// appendChecksum adds a line that `sha256sum --check` reads.
func appendChecksum(sums []byte, name string, data []byte) []byte {
	return fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(data), name)
}
