package collect

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"
)

// rememberedPods bounds the memo of where pods' cgroups are. A pod's never moves.
const rememberedPods = 2048

// ErrNoCgroup means that a pod has no cgroup, as before it starts and after it stops.
var ErrNoCgroup = errors.New("no cgroup")

// Cgroups finds pods' cgroups, in v1 or v2 and under either of the kubelet's
// drivers. It is safe for concurrent use.
type Cgroups struct {
	// Root is where the cgroup file system is mounted.
	Root string

	kubeletRoot atomic.Pointer[string]
	found       *lru.Cache
}

// NewCgroups is for a cgroup file system that is mounted at root.
func NewCgroups(root string) *Cgroups { return &Cgroups{Root: root, found: lru.New(rememberedPods)} }

// SetKubeletRoot takes the kubelet's cgroupRoot. It is "/" on most nodes, and "/kubelet" in kind.
func (c *Cgroups) SetKubeletRoot(root string) { c.kubeletRoot.Store(&root) }

// Cgroup names the folders of one cgroup. In v2 they are all the same.
type Cgroup struct {
	V2                   bool
	CPU, CPUAcct, Memory string
}

// Children returns the cgroups right below this one, by name: those of a pod's sandbox and containers.
func (c *Cgroup) Children() (map[string]*Cgroup, error) {
	entries, err := os.ReadDir(c.Memory)
	children := map[string]*Cgroup{}
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() {
			children[name] = &Cgroup{V2: c.V2, CPU: c.CPU + "/" + name, CPUAcct: c.CPUAcct + "/" + name, Memory: c.Memory + "/" + name}
		}
	}
	return children, err
}

// Kubepods returns the cgroup that holds all pods.
func (c *Cgroups) Kubepods() (*Cgroup, error) {
	return c.search([]string{"kubepods"})
}

// Find returns a pod's cgroup.
func (c *Cgroups) Find(pod *v1.Pod) (*Cgroup, error) {
	uid := string(pod.UID)
	if staticUID, ok := pod.Annotations[v1.MirrorPodAnnotationKey]; ok {
		uid = staticUID
	}
	if strings.ContainsRune(uid, '/') {
		return nil, fmt.Errorf("%w: %q is not a UID", ErrNoCgroup, uid)
	}
	if cgroup, ok := c.found.Get(uid); ok {
		return cgroup.(*Cgroup), nil
	}
	leaf := "pod" + uid
	cgroup, err := c.search(
		[]string{"kubepods", leaf},
		[]string{"kubepods", "burstable", leaf},
		[]string{"kubepods", "besteffort", leaf},
	)
	if err == nil {
		c.found.Add(uid, cgroup)
	}
	return cgroup, err
}

// search returns the first of the named cgroups that exists.
func (c *Cgroups) search(names ...[]string) (*Cgroup, error) {
	_, err := os.Stat(filepath.Join(c.Root, "cgroup.controllers"))
	v2 := err == nil
	base := strings.FieldsFunc(ptr.Deref(c.kubeletRoot.Load(), ""), func(r rune) bool { return r == '/' })
	var tried []string
	for _, name := range names {
		name = slices.Concat(base, name)
		for _, path := range []string{filepath.Join(name...), systemdPath(name)} {
			cgroup := c.at(path, v2)
			if _, err := os.Stat(cgroup.Memory); err == nil {
				return cgroup, nil
			} else if !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			tried = append(tried, cgroup.Memory)
		}
	}
	return nil, fmt.Errorf("%w at %s", ErrNoCgroup, strings.Join(tried, " or "))
}

func (c *Cgroups) at(path string, v2 bool) *Cgroup {
	if v2 {
		dir := filepath.Join(c.Root, path)
		return &Cgroup{V2: true, CPU: dir, CPUAcct: dir, Memory: dir}
	}
	return &Cgroup{
		CPU:     filepath.Join(c.Root, "cpu", path),
		CPUAcct: filepath.Join(c.Root, "cpuacct", path),
		Memory:  filepath.Join(c.Root, "memory", path),
	}
}

// systemdPath spells a cgroup as nested slices, each named after all its ancestors.
func systemdPath(name []string) string {
	var units, dirs []string
	for _, part := range name {
		units = append(units, strings.ReplaceAll(part, "-", "_"))
		dirs = append(dirs, strings.Join(units, "-")+".slice")
	}
	return filepath.Join(dirs...)
}
