package e2e

import (
	"strings"
	"testing"
)

// Both cabs have one address, and each is its own parent and delivery server.
func TestBridgeCarriesBuildsThatItHasNeverSeen(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		flags     []string
		score     int
		surprises int
	}{
		"the usual layout": {nil, 1005000, 0},
		"an odd layout":    {[]string{"--odd-layout"}, 1005000, 1},
		"202 %":            {[]string{"--score", "2020000"}, 2020000, 0},
	} {
		t.Run(name, func(t *testing.T) {
			star := newBridgeStar(t)
			a, b := star.keyedSite(), star.keyedSite()
			flags := append([]string{"--delivery", "server", "--setting", "host", "--songs", "2"}, test.flags...)
			host := newBridgedCab(a.lan, stockCab).play("host", flags...)
			guest := newBridgedCab(b.lan, stockCab).play("join", flags...)
			songs := append(host.Finish().Songs, guest.Finish().Songs...)
			if len(songs) != 4 {
				t.Fatalf("want two songs at each cab, got %+v", songs)
			}
			for _, song := range songs {
				if m := song.Final.Member; int(m[0].Achieves[0]) != test.score || int(m[1].Achieves[0]) != test.score {
					t.Errorf("wrong final scores: %+v", song.Final)
				}
			}
			b.bridge.Stop()
			if n := strings.Count(b.bridge.Stderr(), "in PartyMemberInfo"); n != test.surprises {
				t.Errorf("the roster's layout is reported %d times, want %d", n, test.surprises)
			}
		})
	}
}
