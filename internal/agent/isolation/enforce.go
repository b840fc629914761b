package isolation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/ebb-scheduler/ebb/internal/agent/collect"
	"github.com/ebb-scheduler/ebb/internal/agent/sample"
)

const (
	periodMicros = 100_000
	// The kernel refuses a quota outside these bounds.
	minQuotaMicros = 1000
	maxQuotaMicros = 1<<44 - 1
	// maxMemoryBytes is below the largest limit, which the kernel would show as "max".
	maxMemoryBytes = 1 << 62
)

// Enforce writes the limits of reclaimed pods where they differ. An error means
// that a pod which lands on this node may run without its limits.
func Enforce(ctx context.Context, cgroups *collect.Cgroups, pods []*sample.Pod) error {
	var firstErr error
	// This finds a read-only mount before the first pod depends on it.
	if kubepods, err := cgroups.Kubepods(); err == nil {
		for _, dir := range []string{kubepods.CPU, kubepods.Memory} {
			if err := unix.Access(dir, unix.W_OK); err != nil && firstErr == nil {
				firstErr = &fs.PathError{Op: "write to", Path: dir, Err: err}
			}
		}
	}
	for _, pod := range pods {
		// Whoever creates a mirror pod chooses the cgroup that it stands for.
		if _, isMirror := pod.Annotations[v1.MirrorPodAnnotationKey]; isMirror || !pod.Reclaimed {
			continue
		}
		cgroup, err := cgroups.Find(pod.Pod)
		if err != nil {
			continue // The pod has yet to start.
		}
		limits := LimitsOf(pod.Pod)
		err = cmp.Or(limitCPU(ctx, cgroups, cgroup, limits.MilliCPU), limitMemory(ctx, cgroups, cgroup, limits.Memory))
		if err != nil && firstErr == nil {
			firstErr = fmt.Errorf("limit pod %s: %w", klog.KObj(pod), err)
		}
	}
	return firstErr
}

func limitCPU(ctx context.Context, cgroups *collect.Cgroups, cgroup *collect.PodCgroup, milli int64) error {
	if milli == 0 {
		return nil
	}
	const microsPerMilli = periodMicros / 1000
	quota := strconv.FormatInt(max(minQuotaMicros, min(milli, maxQuotaMicros/microsPerMilli)*microsPerMilli), 10)
	period := strconv.Itoa(periodMicros)
	if cgroup.V2 {
		return set(ctx, cgroups, cgroup.CPU, "cpu.max", quota+" "+period)
	}
	return cmp.Or(set(ctx, cgroups, cgroup.CPU, "cpu.cfs_period_us", period), set(ctx, cgroups, cgroup.CPU, "cpu.cfs_quota_us", quota))
}

func limitMemory(ctx context.Context, cgroups *collect.Cgroups, cgroup *collect.PodCgroup, limit int64) error {
	// The kernel rounds down too, so anything else would always seem to differ.
	limit = min(limit, maxMemoryBytes)
	limit -= limit % int64(os.Getpagesize())
	name, value := "memory.limit_in_bytes", strconv.FormatInt(limit, 10)
	if cgroup.V2 {
		name = "memory.max"
	}
	if limit == 0 || cgroups.Holds(cgroup.Memory, name, value) {
		return nil
	}
	// A limit below what the pod may be using would kill it on the spot.
	if usage, err := cgroups.Usage(cgroup); err != nil || usage.WorkingSet > limit {
		return nil
	}
	// v1 refuses the limit if the pod has grown past it just now.
	if err := set(ctx, cgroups, cgroup.Memory, name, value); !errors.Is(err, unix.EBUSY) {
		return err
	}
	return nil
}

// set writes a cgroup file unless it holds value already. It creates nothing.
func set(ctx context.Context, cgroups *collect.Cgroups, dir, name, value string) error {
	if cgroups.Holds(dir, name, value) {
		return nil
	}
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_TRUNC, 0)
	if err == nil {
		_, err = file.WriteString(value + "\n")
		err = cmp.Or(err, file.Close())
	}
	if err == nil {
		klog.FromContext(ctx).V(2).Info("Limited a reclaimed pod", "cgroup", dir, "file", name, "value", value)
		return nil
	}
	if _, statErr := os.Stat(dir); errors.Is(statErr, fs.ErrNotExist) || errors.Is(err, unix.ENODEV) {
		return nil // The pod has just stopped.
	}
	return err
}
