// Package manifest reads Kubernetes objects from files as people save them,
// and remembers where each came from so that a mistake can be named.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	utilio "k8s.io/utils/io"
)

// stdinPath is the path that means standard input.
const stdinPath = "-"

var extensions = []string{".json", ".yaml", ".yml"}

// A Reader reads files, folders and standard input.
type Reader struct {
	// Stdin is read for the path "-".
	Stdin io.Reader
	// Recursive also reads the folders within a folder, except hidden ones.
	Recursive bool
	// MaxBytes limits the size of all that one Read takes in.
	MaxBytes int64
	// Generated input is a program's, and is not checked for a person's slips, which takes long if it is large.
	Generated bool
}

// Read returns the objects at these paths, in order, with the items of a List
// in its place. Of a folder it reads the .json, .yaml and .yml files.
func (r Reader) Read(paths ...string) ([]Object, error) {
	var objects []Object
	room := r.MaxBytes
	for _, path := range paths {
		files, err := r.files(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			data, err := r.content(file, room)
			if file == stdinPath {
				file = "standard input"
			}
			if errors.Is(err, utilio.ErrLimitReached) {
				return nil, fmt.Errorf("%s: the input is larger than the limit of %sB", file, resource.NewQuantity(r.MaxBytes, resource.BinarySI))
			} else if err != nil {
				return nil, err
			}
			room -= int64(len(data))
			found, err := r.parse(file, data)
			if err != nil {
				return nil, err
			}
			objects = append(objects, found...)
		}
	}
	return objects, nil
}

func (r Reader) files(path string) ([]string, error) {
	if info, err := os.Stat(path); path == stdinPath || err != nil || !info.IsDir() {
		return []string{path}, nil // Opening it reports any error.
	}
	var files []string
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		hidden := strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() && (hidden || !r.Recursive) {
			return fs.SkipDir
		}
		if !entry.IsDir() && !hidden && slices.Contains(extensions, strings.ToLower(filepath.Ext(name))) {
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s: the folder has no file that ends in %s", path, strings.Join(extensions, ", "))
	}
	return files, nil
}

func (r Reader) content(path string, maxBytes int64) ([]byte, error) {
	source := r.Stdin
	if path != stdinPath {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	return utilio.ReadAtMost(source, maxBytes+1) // It fails on reaching its limit, and not only past it.
}
