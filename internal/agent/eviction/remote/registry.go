package remote

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ebb-scheduler/ebb/internal/agent/faultlog"
	"github.com/ebb-scheduler/ebb/internal/agent/metrics"
)

// scanPeriod is how often the folder is read. Unlike a watch, that also works
// when the folder comes late or is replaced.
const scanPeriod = time.Second

// Registry keeps the plugins whose sockets lie in a folder.
type Registry struct {
	Dir string
	// Reserved are the names that no plugin may take.
	Reserved []string
	// Reviewer, if set, must admit each plugin.
	Reviewer *Reviewer
	Metrics  *metrics.Metrics

	faults faultlog.Log

	mu      sync.Mutex
	plugins map[*socket]*Plugin
}

// socket is one file. Another at the same path is another socket.
type socket struct {
	path string
	info fs.FileInfo
	drop context.CancelFunc
}

// current reports whether the file is still the same. Its inode alone could have been reused.
func (s *socket) current() bool {
	info, err := os.Lstat(s.path)
	return err == nil && os.SameFile(s.info, info) && s.info.ModTime().Equal(info.ModTime())
}

// Plugins returns the registered plugins by name. Of two with one name, the newer socket counts.
func (r *Registry) Plugins() []*Plugin {
	r.mu.Lock()
	defer r.mu.Unlock()
	byName := map[string]*Plugin{}
	for _, s := range slices.SortedFunc(maps.Keys(r.plugins), func(a, b *socket) int {
		return cmp.Or(a.info.ModTime().Compare(b.info.ModTime()), cmp.Compare(a.path, b.path))
	}) {
		byName[r.plugins[s].Source.Name] = r.plugins[s]
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *Plugin) int { return cmp.Compare(a.Source.Name, b.Source.Name) })
}

// Run registers and drops plugins as their sockets come and go, until ctx ends.
func (r *Registry) Run(ctx context.Context) {
	var registrations sync.WaitGroup
	defer registrations.Wait()
	known := map[string]*socket{}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for path, s := range known {
			if !s.current() {
				s.drop()
				delete(known, path)
			}
		}
		entries, err := os.ReadDir(r.Dir)
		r.faults.Optional(ctx, "sockets of out-of-tree plugins", err)
		for _, entry := range entries {
			path := filepath.Join(r.Dir, entry.Name())
			if known[path] != nil || entry.Type() != fs.ModeSocket || !strings.HasSuffix(path, ".sock") {
				continue
			}
			// The socket may be gone again already.
			if info, err := entry.Info(); err == nil {
				ctx, drop := context.WithCancel(ctx)
				s := &socket{path: path, info: info, drop: drop}
				known[path] = s
				registrations.Go(func() { r.keepRegistered(ctx, s) })
			}
		}
	}, scanPeriod)
}

// set registers the socket's plugin, or drops it if plugin is nil.
func (r *Registry) set(s *socket, plugin *Plugin) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.plugins == nil {
		r.plugins = map[*socket]*Plugin{}
	}
	if r.plugins[s] = plugin; plugin == nil {
		delete(r.plugins, s)
	}
}
