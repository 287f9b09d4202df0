package check_test

import (
	"testing"

	"github.com/partylinkd/partylinkd/partylink/check"
)

func TestSetKeepsFirstFindingPerSenderUpToLimit(t *testing.T) {
	set := check.Set{Limit: 3}
	for i, step := range []struct {
		finding          check.Finding
		added, contained bool
	}{
		{check.Finding{From: hostAddr, Rule: check.Value, Detail: "rank is 7"}, true, true},
		{check.Finding{From: hostAddr, Rule: check.Value, Detail: "rank is 88"}, false, true},
		{check.Finding{From: guestAddr, Rule: check.Value, Detail: "rank is 7"}, true, true},
		{check.Finding{From: hostAddr, Rule: check.Length}, true, true},
		{check.Finding{From: hostAddr, Rule: check.Layout}, false, false},
	} {
		added := set.Add(step.finding)
		if contained := set.Contains(step.finding); added != step.added || contained != step.contained {
			t.Errorf("step %d: Add returned %v and Contains %v", i, added, contained)
		}
	}
	if list := set.List(); len(list) != 3 || list[0].Detail != "rank is 7" || list[1].From != guestAddr {
		t.Errorf("findings are %v", list)
	}
}
