package gangs

import "testing"

func TestMembersTakeTheFastPath(t *testing.T) {
	const size = 3
	w := newWorld(t, size)
	members := w.gang("job", size)
	w.start(config)
	w.allBind(members...)
	if hits := w.metric("ebb_fastpath_hits_total{"); hits < size {
		t.Errorf("%d hits for %d members", hits, size)
	}
}
