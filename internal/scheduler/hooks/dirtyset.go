package hooks

// MaxDirty bounds a set that nobody takes, as on a standby scheduler.
const MaxDirty = 1 << 15

// A DirtySet lists what has changed, perhaps more than once. The zero value is empty.
type DirtySet[T comparable] struct {
	Items []T
	// Overflowed means that there were too many.
	Overflowed bool
}

func (d *DirtySet[T]) add(changed ...T) {
	if d.Overflowed = d.Overflowed || len(d.Items)+len(changed) > MaxDirty; !d.Overflowed {
		d.Items = append(d.Items, changed...)
	}
}

// take leaves the set empty.
func (d *DirtySet[T]) take() (taken DirtySet[T]) {
	taken, *d = *d, DirtySet[T]{}
	return taken
}
