package controller

import (
	"fmt"
	"hash/crc32"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/events"
)

const (
	// reminderPeriod keeps a lasting fault visible, as events expire after an hour.
	reminderPeriod = 30 * time.Minute
	maxFaults      = 1 << 14
)

// faults reports an SPD's bad target when it appears or changes, not at each resync.
type faults struct {
	recorder events.EventRecorder
	reported *cache.LRUExpireCache // an SPD's UID → its fault
}

func newFaults(recorder events.EventRecorder) faults {
	return faults{recorder: recorder, reported: cache.NewLRUExpireCache(maxFaults)}
}

func (f faults) report(spd *cachedSPD, fault error) {
	// The API server refuses a note of over 1 KiB, and a rune can take 4 bytes.
	note := fmt.Sprintf("%.250s", fault)
	if last, _ := f.reported.Get(spd.UID); last == note {
		return
	}
	f.reported.Add(spd.UID, note, reminderPeriod)
	// The recorder merges an object's events, keeping the first note, unless their actions differ.
	action := fmt.Sprintf("FindingPods-%08x", crc32.ChecksumIEEE([]byte(note)))
	f.recorder.Eventf(spd.reference(), nil, v1.EventTypeWarning, "InvalidTarget", action, "%s", note)
}

func (f faults) clear(spd *cachedSPD) { f.reported.Remove(spd.UID) }
