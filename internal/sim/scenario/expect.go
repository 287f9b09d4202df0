package scenario

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/partylinkd/partylinkd/internal/console/scoreboard"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/cab"
)

// settled reports whether the run need not go on for the sake of e. While a cab
// has songs left, its count and its last result may still change, unless e names
// the abort that it waits for.
func (r *runner) settled(e *Expect) bool {
	a := r.byName[text.NameKey(e.Cab)]
	return (e.Aborted != "" || len(a.report.Results) == a.songs) && r.unmet(e) == ""
}

// unmet says how e fails as things stand, or nothing if it holds.
func (r *runner) unmet(e *Expect) string {
	a := r.byName[text.NameKey(e.Cab)]
	got := &a.report
	mentions := func(reason string) bool {
		return strings.Contains(strings.ToLower(reason), strings.ToLower(e.Aborted))
	}
	switch {
	case e.Songs != nil && len(got.Results) != *e.Songs:
		return fmt.Sprintf("it finished %d songs; %s", len(got.Results), got.describeAborts())
	case e.Aborted != "" && !slices.ContainsFunc(a.abortTexts, mentions):
		return got.describeAborts()
	case *e == Expect{Cab: e.Cab, Songs: e.Songs, Aborted: e.Aborted}:
		return ""
	case len(got.Results) == 0:
		return "it finished no song; " + got.describeAborts()
	}

	last := got.Results[len(got.Results)-1]
	isExpectedPlayer := func(p cab.PlayerResult) bool { return text.NameKey(p.Name) == text.NameKey(e.Cab) }
	i := slices.IndexFunc(last.Players, isExpectedPlayer)
	if i < 0 || !e.allows(last.Players[i]) || e.FullChain != nil && last.FullChain != *e.FullChain {
		return "its last result was " + scoreboard.Scores(last)
	}
	agrees := func(result cab.Result) bool { return reflect.DeepEqual(result, last) }
	other := r.byName[text.NameKey(e.AgreesWith)]
	if other != nil && !slices.ContainsFunc(other.report.Results, agrees) {
		return fmt.Sprintf("%s has no result like %s", other.report.Name, scoreboard.Scores(last))
	}
	return ""
}

func (e *Expect) allows(player cab.PlayerResult) bool {
	percent := float64(player.Achievement) / 10_000
	return (e.Rank == 0 || player.Rank == e.Rank) &&
		(e.MinAchievement == nil || percent >= *e.MinAchievement) &&
		(e.MaxAchievement == nil || percent <= *e.MaxAchievement)
}

func (c *CabReport) describeAborts() string {
	if len(c.Aborts) == 0 {
		return "none of its parties ended early"
	}
	return "the last of its parties to end early said: " + c.Aborts[len(c.Aborts)-1]
}
