// Package follow reports every change to a resource in the order of the API
// server's writes. An informer would not say where it skipped some, and after an
// outage it stays away for up to a minute.
package follow

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

const retryPeriod = 100 * time.Millisecond

// A Change is an object's next state, or with Gone its last.
type Change[T metav1.Object] struct {
	Object T
	Gone   bool
	// AfterGap is true if the change was found by a list, so that states before it may have been missed.
	AfterGap bool
}

// A Client is a typed or dynamic client whose lists are of type L.
type Client[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Revision returns the place of an object's last write among all writes. One etcd numbers them all.
func Revision(object metav1.Object) int64 {
	revision, _ := strconv.ParseInt(object.GetResourceVersion(), 10, 64) // An object that was never stored comes first.
	return revision
}

// Run calls apply until ctx ends: with one change at a time, or after a gap with
// all that differs, deletions first. A resource that is not served has no objects.
func Run[T metav1.Object, L runtime.Object](ctx context.Context, client Client[L], apply func(...Change[T])) {
	known := map[types.UID]T{}
	record := func(changes ...Change[T]) {
		for _, change := range changes {
			if known[change.Object.GetUID()] = change.Object; change.Gone {
				delete(known, change.Object.GetUID())
			}
		}
		apply(changes...)
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		list, err := client.List(ctx, metav1.ListOptions{})
		if apierrors.IsNotFound(err) {
			record(differences(known, nil)...)
		}
		if err != nil {
			return
		}
		items, _ := meta.ExtractList(list) // It is a list.
		record(differences(known, items)...)

		changes, err := client.Watch(ctx, metav1.ListOptions{ResourceVersion: any(list).(metav1.ListInterface).GetResourceVersion()})
		if err != nil {
			return
		}
		defer changes.Stop()
		for event := range changes.ResultChan() {
			if event.Type == watch.Error {
				return
			}
			record(Change[T]{Object: event.Object.(T), Gone: event.Type == watch.Deleted})
		}
	}, retryPeriod)
}

func differences[T metav1.Object](known map[types.UID]T, items []runtime.Object) []Change[T] {
	var gone, changed []Change[T]
	listed := map[types.UID]bool{}
	for _, item := range items {
		object := item.(T)
		listed[object.GetUID()] = true
		if before, ok := known[object.GetUID()]; !ok || Revision(before) != Revision(object) {
			changed = append(changed, Change[T]{Object: object, AfterGap: true})
		}
	}
	for uid, object := range known {
		if !listed[uid] {
			gone = append(gone, Change[T]{Object: object, Gone: true, AfterGap: true})
		}
	}
	slices.SortFunc(changed, func(a, b Change[T]) int { return cmp.Compare(Revision(a.Object), Revision(b.Object)) })
	return append(gone, changed...)
}
