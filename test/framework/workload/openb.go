package workload

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxTraceRows is the number of pods that Kubernetes supports in a cluster.
const maxTraceRows = 150_000

// ReadOpenB reads the node and pod lists of Alibaba's cluster-trace-gpu-v2023
// from a folder. Its BE pods are the batch ones.
func ReadOpenB(dir string) (Workload, error) {
	var w Workload
	nodesErr := readTable(filepath.Join(dir, "openb_node_list_all_node.csv"), []string{"sn", "cpu_milli", "memory_mib", "gpu"}, func(r *row) {
		w.Nodes = append(w.Nodes, Node{r.text("sn"), Size{r.number("cpu_milli"), r.number("memory_mib"), r.number("gpu") * 1000}})
	})
	podsErr := readTable(filepath.Join(dir, "openb_pod_list_default.csv"), []string{"name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli", "qos"}, func(r *row) {
		size := Size{r.number("cpu_milli"), r.number("memory_mib"), r.number("num_gpu") * r.number("gpu_milli")}
		w.Pods = append(w.Pods, Pod{Name: r.text("name"), Size: size, Batch: strings.EqualFold(r.text("qos"), "BE")})
	})
	return w, errors.Join(nodesErr, podsErr)
}

// row reads the cells of a record by column name, and keeps the first error.
type row struct {
	header, cells []string
	err           error
}

func (r *row) text(column string) string {
	return strings.TrimSpace(r.cells[slices.Index(r.header, column)])
}

func (r *row) number(column string) int64 {
	n, err := strconv.ParseUint(r.text(column), 10, 31)
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("%s is %q, not a whole number below 2^31", column, r.text(column))
	}
	return int64(n)
}

func readTable(path string, columns []string, add func(*row)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	reader := csv.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	reader.Comment = '#'

	header, err := reader.Read()
	if err != nil {
		return fmt.Errorf("%s: read the header: %w", path, err)
	}
	for i := range header {
		header[i] = strings.ToLower(strings.TrimSpace(header[i]))
	}
	for _, column := range columns {
		if !slices.Contains(header, column) {
			return fmt.Errorf("%s: the first line has no column %q; it must be a header, separated by commas", path, column)
		}
	}

	for range maxTraceRows + 1 {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if strings.TrimSpace(strings.Join(cells, "")) == "" && (err == nil || errors.Is(err, csv.ErrFieldCount)) {
			continue
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		r := row{header: header, cells: cells}
		if add(&r); r.err != nil {
			line, _ := reader.FieldPos(0)
			return fmt.Errorf("%s: line %d: %w", path, line, r.err)
		}
	}
	return fmt.Errorf("%s: more than the limit of %d rows", path, maxTraceRows)
}
