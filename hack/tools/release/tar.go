package main

import (
	"archive/tar"
	"io"
	"maps"
	"path"
	"slices"
	"time"
)

// A tree is files by their slash-separated paths.
type tree map[string]file

type file struct {
	data       []byte
	executable bool
}

// writeTar writes the files and their folders in order, owned by root, all of one time.
func (t tree) writeTar(w io.Writer, modified time.Time) error {
	headers := map[string]*tar.Header{}
	for name, f := range t {
		headers[name] = &tar.Header{Typeflag: tar.TypeReg, Mode: 0o644, Size: int64(len(f.data))}
		if f.executable {
			headers[name].Mode = 0o755
		}
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			headers[dir+"/"] = &tar.Header{Typeflag: tar.TypeDir, Mode: 0o755}
		}
	}

	archive := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		header := headers[name]
		header.Name, header.ModTime = name, modified
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(t[name].data); err != nil {
			return err
		}
	}
	return archive.Close()
}
