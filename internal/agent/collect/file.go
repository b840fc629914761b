package collect

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// maxFileSize is well above any cgroup or sysfs file that is read.
const maxFileSize = 4 << 20

// file is the content of a cgroup or sysfs file, which procfs does not read: whole lines only. Its methods keep the
// first error and return zeros, so a caller checks once, after taking all it needs.
type file struct {
	path string
	text []byte
	err  error
}

// buffer is reused from file to file. A sample reads a thousand of them, and
// os.ReadFile would spend more on its poller and allocations than on reading.
type buffer []byte

// read returns a file that is valid until the next call.
func (b *buffer) read(path string) file {
	f := file{path: path}
	if err := b.fill(path); err != nil {
		f.err = &fs.PathError{Op: "read", Path: path, Err: err}
		return f
	}
	f.text = (*b)[:bytes.LastIndexByte(*b, '\n')+1]
	if len(f.text) == 0 {
		f.fail("no complete line")
	}
	return f
}

func (b *buffer) fill(path string) error {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	for *b = (*b)[:0]; len(*b) <= maxFileSize; {
		*b = slices.Grow(*b, 4096)
		n, err := unix.Read(fd, (*b)[len(*b):cap(*b)])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || n == 0 {
			return err
		}
		*b = (*b)[:len(*b)+n]
	}
	return unix.EFBIG
}

func (f *file) fail(format string, args ...any) {
	if f.err == nil {
		f.err = fmt.Errorf("parse %s: %s", f.path, fmt.Sprintf(format, args...))
	}
}

// lookup returns what follows prefix on the first line that starts with it.
func (f *file) lookup(prefix string) (rest []byte, found bool) {
	for line := range bytes.Lines(f.text) {
		if len(line) > len(prefix) && string(line[:len(prefix)]) == prefix {
			return bytes.TrimSpace(line[len(prefix):]), true
		}
	}
	return nil, false
}

// line is lookup for a line that must be there.
func (f *file) line(prefix string) []byte {
	rest, found := f.lookup(prefix)
	if !found {
		f.fail("no line starts with %q", prefix)
	}
	return rest
}

// count parses a whole number of units, which may not be negative.
func (f *file) count(text []byte, unit int64) int64 {
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil || n < 0 || n > math.MaxInt64/unit {
		f.fail("%.40q is not a count", text)
		return 0
	}
	return n * unit
}

// kilobytes parses a meminfo line into bytes.
func (f *file) kilobytes(prefix string) int64 {
	number, found := bytes.CutSuffix(f.line(prefix), []byte(" kB"))
	if !found {
		f.fail("%s is not in kB", prefix)
	}
	return f.count(number, 1024)
}

// pressure returns "some avg10" of a pressure stall file.
func (b *buffer) pressure(path string) (*float64, error) {
	f := b.read(path)
	word, _, _ := bytes.Cut(f.line("some avg10="), []byte(" "))
	percent, err := strconv.ParseFloat(string(word), 64)
	if err != nil || math.IsNaN(percent) || percent < 0 || percent > 100 {
		f.fail("%.40q is not a percentage", word)
	}
	if f.err != nil {
		return nil, f.err
	}
	return &percent, nil
}
