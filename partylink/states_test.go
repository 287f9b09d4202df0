package partylink

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/partylinkd/partylinkd/internal/test/seeded"
	"github.com/partylinkd/partylinkd/wire"
)

func TestTheHostOrdersExactlyTheseSteps(t *testing.T) {
	var got []string
	for from := wire.ClientStateID(-1); from <= wire.StateError+1; from++ {
		for to := wire.ClientStateID(-1); to <= wire.StateError+1; to++ {
			if Allowed(from, to, ByHost) {
				got = append(got, from.String()+">"+to.String())
			}
		}
	}
	want := []string{"Request>Joined", "Joined>ToReady", "FinishSetting>ToReady", "BeginPlay>AllBeginPlay",
		"Ready>Sync", "FinishPlay>News", "NewsEnd>Result"}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

// On any walk through the table, the host accepts what the client reports, and
// would refuse a state that it has not yet made way for. The client can always
// leave, and gets a result only by way of every stage of a song.
func TestWalksThroughTheTable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		member, ordered := Member{state: wire.StateJoined}, wire.StateJoined
		visited := map[wire.ClientStateID]bool{}
		for member.state != wire.StateResult {
			if !Allowed(member.state, wire.StateWait, ByClient) || stateRules[member.state].limit == 0 {
				t.Fatalf("%v has no way out, or no limit", member.state)
			}
			var steps []wire.ClientStateID
			for to := wire.StateConnect; to <= wire.StateResult; to++ {
				if Allowed(member.state, to, ByClient) || Allowed(member.state, to, ByHost) {
					steps = append(steps, to)
				}
			}
			to := rapid.SampledFrom(steps).Draw(t, "to")
			if Allowed(member.state, to, ByHost) {
				if eager := member; eager.report(to, ordered) == nil {
					t.Fatalf("%v was accepted before its order", to)
				}
				ordered = to
			}
			if err := member.report(to, ordered); err != nil {
				t.Fatal(err)
			}
			visited[to] = true
		}
		for state := wire.StateToReady; state <= wire.StateResult; state++ {
			if !visited[state] {
				t.Fatalf("a result without %v", state)
			}
		}
	})
}
