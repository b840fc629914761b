package scoring

import "testing"

// The strategies are compared with upstream's in the fit plugin's tests.
func TestBalance(t *testing.T) {
	percent := func(n int64) Load { return Load{Requested: n, Allocatable: 100, Weight: 1} }
	for name, tc := range map[string]struct {
		loads []Load
		want  int64
	}{
		"no resource":             {nil, 100},
		"one resource":            {[]Load{percent(70)}, 100},
		"two, equally full":       {[]Load{percent(70), percent(70)}, 100},
		"two, at opposite ends":   {[]Load{percent(0), percent(100)}, 50},
		"three: deviation 0.2041": {[]Load{percent(25), percent(50), percent(75)}, 79},
	} {
		if got := Balance(tc.loads); got != tc.want {
			t.Errorf("%s: got %d, want %d", name, got, tc.want)
		}
	}
}
