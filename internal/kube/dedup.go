package kube

import (
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"
)

// A Dedup keeps a lasting fault from being reported at every retry. It is safe for concurrent use.
type Dedup struct {
	reported *utilcache.LRUExpireCache
	period   time.Duration
}

// NewDedup returns one that lets a fault be reported again after the period, or once 65,536 others have been.
func NewDedup(period time.Duration) *Dedup {
	return &Dedup{reported: utilcache.NewLRUExpireCache(1 << 16), period: period}
}

// IsNew reports whether the message differs from the last one about this subject, and records it.
func (d *Dedup) IsNew(subject, message string) bool {
	if last, _ := d.reported.Get(subject); last == message {
		return false
	}
	d.reported.Add(subject, message, d.period)
	return true
}

// Forget records that the subject's fault has ended.
func (d *Dedup) Forget(subject string) { d.reported.Remove(subject) }
