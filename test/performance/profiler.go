package performance

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ebb-scheduler/ebb/test/framework/cluster"
)

// A profiler saves a scheduler's profiles as dir/name-*.pprof, or nothing if dir is empty.
type profiler struct {
	dir, name string
}

func (p profiler) heap(ctx context.Context, scheduler *cluster.Scheduler, suffix string) error {
	if p.dir == "" {
		return nil
	}
	return p.save(ctx, scheduler, "heap?gc=1", suffix)
}

// cpu profiles until stop is closed. The endpoint must be told a length, so the
// profile comes in pieces, which `go tool pprof` adds up when given them all.
func (p profiler) cpu(ctx context.Context, scheduler *cluster.Scheduler, stop <-chan struct{}) error {
	if p.dir == "" {
		return nil
	}
	earlier, _ := filepath.Glob(p.path("cpu-*")) // A folder with a bad pattern for a name matches nothing.
	for _, path := range earlier {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	for piece := 0; ; piece++ {
		select {
		case <-stop:
			return nil
		default:
			if err := p.save(ctx, scheduler, "profile?seconds=5", fmt.Sprintf("cpu-%02d", piece)); err != nil {
				return err
			}
		}
	}
}

func (p profiler) path(suffix string) string { return filepath.Join(p.dir, p.name+"-"+suffix+".pprof") }

func (p profiler) save(ctx context.Context, scheduler *cluster.Scheduler, endpoint, suffix string) error {
	data, err := scheduler.Get(ctx, "/debug/pprof/"+endpoint)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(p.dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(p.path(suffix), []byte(data), 0o644)
}
