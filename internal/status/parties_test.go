package status

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

func TestTheLastTwentyPartiesStayAndAllAreCounted(t *testing.T) {
	var recent Recent
	outcomes := []record.Outcome{record.Finished, record.Broken, record.Left}
	for music := range int32(30) {
		recent.Add(record.Party{Music: music, Outcome: outcomes[music%3]})
	}
	s := gather(Status{}, []Source{recent.Show})
	if len(s.Parties) != 20 || s.Parties[0].Music != 29 || s.Parties[19].Music != 10 || !s.Parties[0].Over {
		t.Errorf("parties: %+v", s.Parties)
	}
	if want := (Songs{Finished: 10, Aborted: 20}); *s.Songs != want {
		t.Errorf("got %+v; want %+v", s.Songs, want)
	}
}

func TestAnEndedPartysRaceIsWorkedOutOnce(t *testing.T) {
	var recent Recent
	recent.Add(record.Party{Members: []record.Member{{Players: []record.Player{{Reports: "1 2"}}}}})
	race := func() []wire.Achievement { return gather(Status{}, []Source{recent.Show}).Parties[0].Race[0] }
	if first, second := race(), race(); &first[0] != &second[0] {
		t.Error("each request reads the reports again")
	}
}

func TestARaceRunsFromZeroToEachLastScore(t *testing.T) {
	partyWith := func(a, b record.Reports) record.Party {
		return record.Party{Members: []record.Member{{Players: []record.Player{{Reports: a}, {Reports: b}}}}}
	}
	short := partyWith("10 20 5", "30")
	shown := partyOf(short)
	if diff := cmp.Diff([][]wire.Achievement{{0, 10, 30, 35}, {0, 30, 30, 30}}, shown.Race); diff != "" {
		t.Error(diff)
	}
	if shown.Members[0].Players[0].Reports != "" || short.Members[0].Players[0].Reports == "" {
		t.Error("the reports must leave the page's copy, and only that")
	}
	long := partyOf(partyWith(record.Reports(strings.Repeat("1 ", 606)+"7"), "")).Race
	if len(long[0]) != racePoints+1 || long[0][racePoints] != 613 || long[1][racePoints] != 0 {
		t.Errorf("got %v", long)
	}
}
