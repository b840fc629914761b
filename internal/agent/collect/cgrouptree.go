package collect

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"
)

// rememberedPods bounds the memo of where pods' cgroups are. A pod's never moves.
const rememberedPods = 2048

// ErrNoCgroup means that a pod has no cgroup, as before it starts and after it stops.
var ErrNoCgroup = errors.New("no cgroup")

// Cgroups finds pods' cgroups, in v1 or v2 and under either of the kubelet's
// drivers. It is not safe for concurrent use.
type Cgroups struct {
	// Root is where the cgroup file system is mounted.
	Root string
	// KubeletRoot is the kubelet's cgroupRoot. It is "/" on most nodes, and "/kubelet" in kind.
	KubeletRoot string

	found *lru.Cache
	buf   buffer
}

// PodCgroup names the folders of one cgroup. In v2 they are all the same.
type PodCgroup struct {
	V2                   bool
	CPU, CPUAcct, Memory string
}

// Kubepods returns the cgroup that holds all pods.
func (c *Cgroups) Kubepods() (*PodCgroup, error) {
	return c.search([]string{"kubepods"})
}

// Find returns a pod's cgroup.
func (c *Cgroups) Find(pod *v1.Pod) (*PodCgroup, error) {
	uid := string(pod.UID)
	if staticUID, ok := pod.Annotations[v1.MirrorPodAnnotationKey]; ok {
		uid = staticUID
	}
	if strings.ContainsRune(uid, '/') {
		return nil, fmt.Errorf("%w: %q is not a UID", ErrNoCgroup, uid)
	}
	if c.found == nil {
		c.found = lru.New(rememberedPods)
	}
	if cgroup, ok := c.found.Get(uid); ok {
		return cgroup.(*PodCgroup), nil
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
func (c *Cgroups) search(names ...[]string) (*PodCgroup, error) {
	_, err := os.Stat(filepath.Join(c.Root, "cgroup.controllers"))
	v2 := err == nil
	base := strings.FieldsFunc(c.KubeletRoot, func(r rune) bool { return r == '/' })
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

func (c *Cgroups) at(path string, v2 bool) *PodCgroup {
	if v2 {
		dir := filepath.Join(c.Root, path)
		return &PodCgroup{V2: true, CPU: dir, CPUAcct: dir, Memory: dir}
	}
	return &PodCgroup{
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
