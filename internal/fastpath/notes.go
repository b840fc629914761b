package fastpath

// maxNotes bounds notes that nobody takes, as on a standby scheduler.
const maxNotes = 1 << 15

// notes list what has changed, perhaps more than once. The zero value is empty.
type notes[T comparable] struct {
	changed []T
	// lost means that there were too many.
	lost bool
}

func (n *notes[T]) add(changed ...T) {
	if n.lost = n.lost || len(n.changed)+len(changed) > maxNotes; !n.lost {
		n.changed = append(n.changed, changed...)
	}
}

// take leaves the notes empty.
func (n *notes[T]) take() (taken notes[T]) {
	taken, *n = *n, notes[T]{}
	return taken
}
