package check

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/wire"
)

const (
	// QueueRoom is how many reports of one member a cabinet is assumed to hold for its merge.
	QueueRoom = 32
	// maxBacklog is a quarter of an hour of reports.
	maxBacklog = 4096
	// minBurstCount is how many scores in quick succession indicate a backlog, of which a bridge may drop some.
	minBurstCount = 8
	// minSkipCount is how often the scores skip a round before that is reported.
	minSkipCount = 3
)

// A mergeCheck judges a host's scores from one session, which shows the guest's
// reports but not the host's own.
//
// A bridge may stand in for a late report, fold several into one, or pass on only
// the newest scores of a backlog. None of that changes a total, so it is allowed.
type mergeCheck struct {
	// complete says that every frame since StartPlay has been seen.
	complete bool
	final    bool
	last     wire.PartyPlayInfo

	backlog        []wire.ClientPlayInfo // the guest's reports that the scores do not show yet
	shown          wire.ClientPlayInfo   // the last that they did
	longestBacklog int
	lost           bool
	// hasOtherVersions is set once a report has other versions than the host's, which a cabinet drops.
	hasOtherVersions bool

	lastAt                time.Time // of the previous scores
	burstCount, skipCount int

	// replica repeats the host's rounds, for as long as inStep says that it has seen them all.
	replica partylink.Merge
	inStep  bool
}

func (c *mergeCheck) begin() {
	*c = mergeCheck{complete: true, inStep: true}
	for member := range wire.MaxMembers {
		c.replica.Finish(member) // so that a round waits for nobody
	}
}

func (c *mergeCheck) gap() { c.complete, c.inStep, c.backlog = false, false, nil }

func (c *mergeCheck) lacksFinal() bool { return c.complete && !c.final }

func (c *mergeCheck) reported(report *wire.ClientPlayInfo) {
	if len(c.backlog) == maxBacklog {
		c.gap()
	}
	if c.complete {
		c.backlog = append(c.backlog, *report)
		c.longestBacklog = max(c.longestBacklog, len(c.backlog))
	}
}

// scored returns what is wrong with the host's next scores, if anything. The
// guest's address and the roster may be unknown.
func (c *mergeCheck) scored(
	f *Frame, info *wire.PartyPlayInfo, guest netip.Addr, roster *wire.PartyMemberInfo,
) (fault *Finding) {
	place := slices.IndexFunc(info.Members[:], func(m wire.MemberScore) bool { return m.Addr == guest })
	switch {
	case !ranksFollow(info):
		fault = new(f.Finding(WrongMerge, "the ranks do not follow the achievements"))
	case guest.IsValid() && place < 0:
		fault = new(f.Finding(WrongMerge, "no member has the guest's address"))
	case guest.IsValid() && c.complete:
		fault = cmp.Or(c.checkTotals(f, info, place), c.checkChain(f, info, place, roster), c.checkRounds(f, info))
	}
	if fault != nil {
		c.gap() // all that follows would be wrong as well
	}
	c.last, c.final = *info, c.final || info.CalcStatus == wire.CalcFinal
	return fault
}

// ranksFollow reports whether each seat's rank counts the seats with a higher achievement.
func ranksFollow(info *wire.PartyPlayInfo) bool {
	first, second := &info.Members[0].Seats, &info.Members[1].Seats
	seats := [...]*wire.RankedScore{&first[0], &first[1], &second[0], &second[1]}
	for i, seat := range seats {
		rank := uint8(1)
		for _, other := range seats {
			if other.Achievement > seat.Achievement {
				rank++
			}
		}
		// Nothing is known of the ranks in an unused slot.
		if info.Members[i/2].Addr.IsValid() && seat.Rank != rank {
			return false
		}
	}
	return true
}

func reportOf(member *wire.MemberScore, valid [2]bool) (report wire.ClientPlayInfo) {
	for i, seat := range &member.Seats {
		report.Seats[i] = wire.SeatReport{Valid: valid[i], Score: seat.Score}
	}
	return report
}

// checkTotals finds the guest's scores among its reports.
func (c *mergeCheck) checkTotals(f *Frame, info *wire.PartyPlayInfo, guest int) (fault *Finding) {
	seats := &info.Members[guest].Seats
	isShown := func(report wire.ClientPlayInfo) bool {
		for i, seat := range &report.Seats {
			if seat.Idle() != seats[i].Idle() && (seat.Valid || seats[i].Score != wire.Score{}) {
				return false
			}
		}
		return true
	}
	next := -1
	if len(c.backlog) > 0 && isShown(c.backlog[0]) {
		next = 0
	} else if !isShown(c.shown) {
		if next = slices.IndexFunc(c.backlog, isShown); next < 0 {
			return new(f.Finding(WrongMerge, "the guest is given %v with scores that it has not reported",
				seats[0].Achievement))
		}
		c.lost = true
	}
	if next >= 0 {
		fault = c.checkNotes(f, info, guest, c.backlog[:next+1])
		c.shown = c.backlog[next]
		c.backlog = slices.Delete(c.backlog, 0, next+1)
	}
	if n := len(c.backlog); info.CalcStatus == wire.CalcFinal && n > 0 && !isShown(c.backlog[n-1]) {
		if c.lost = true; c.longestBacklog <= QueueRoom {
			return new(f.Finding(WrongMerge, "the guest ends with %v, and its last report has %v",
				seats[0].Achievement, c.backlog[n-1].Seats[0].Achievement))
		}
	}
	return fault
}

// checkNotes requires that the one round which consumes reports has all their notes and misses.
func (c *mergeCheck) checkNotes(f *Frame, info *wire.PartyPlayInfo, guest int, reports []wire.ClientPlayInfo) *Finding {
	previous := c.last.Round()
	if previous == 0 || info.Round() != previous+1 || c.longestBacklog > QueueRoom || c.hasOtherVersions {
		return nil
	}
	for i := range info.Members[guest].Seats {
		var expected wire.Score
		for j := range reports {
			// An earlier round may have included a report that changes no total.
			if seat := &reports[j].Seats[i]; seat.Valid && seat.Idle() != c.shown.Seats[i].Idle() {
				expected = expected.Then(seat.Score)
			}
		}
		actual := info.Members[guest].Seats[i].Score
		if actual.Combo < expected.Combo || expected.Miss && !actual.Miss {
			return new(f.Finding(LostReport, "the merge lacks notes or a miss of the guest's reports: "+
				"its combo is %d, expected %d", actual.Combo, expected.Combo))
		}
	}
	return nil
}

// checkRounds reports scores that repeatedly skip a round with no backlog to explain it.
func (c *mergeCheck) checkRounds(f *Frame, info *wire.PartyPlayInfo) *Finding {
	if f.At.Sub(c.lastAt) < wire.ReportInterval/2 {
		c.burstCount++
	}
	c.lastAt = f.At
	if previous := c.last.Round(); previous > 0 && info.Round() > previous+1 && c.burstCount < minBurstCount {
		c.skipCount++
	}
	if c.skipCount < minSkipCount {
		return nil
	}
	return new(f.Finding(LostReport, "the scores have skipped a round %d times", c.skipCount))
}

// checkChain repeats the round that info shows.
func (c *mergeCheck) checkChain(f *Frame, info *wire.PartyPlayInfo, guest int, roster *wire.PartyMemberInfo) *Finding {
	before := c.last.Round()
	rounds := info.Round() - before
	if before == 0 {
		rounds = min(rounds, 1) // the numbers carry on from the host's last song
	}
	// Scores that pass over a report may have passed over its round.
	if c.inStep = c.inStep && (rounds == 0 || rounds == 1) && !(before == 0 && c.lost); !c.inStep {
		return nil
	}
	if rounds == 1 {
		var reports [wire.MaxMembers]wire.ClientPlayInfo
		for i := range reports {
			reports[i] = reportOf(&info.Members[i], c.occupied(info, i, guest, roster))
		}
		if !c.repeatRound(info, &reports) {
			return new(f.Finding(WrongMerge,
				"a chain of %d (%d broken, longest %d) does not follow from the reports after one of %d",
				info.Chain, info.ChainMisses, info.MaxChain, c.last.Chain))
		}
	}
	want := c.replica.Info()
	if info.CalcStatus == wire.CalcFinal {
		want = c.replica.Final()
	}
	switch {
	case !sameChain(&want, info):
		return new(f.Finding(WrongMerge, "the chain changes with no new round"))
	case info.FullChain != want.FullChain:
		return new(f.Finding(WrongMerge, "full chain is %t, and the reports make it %t", info.FullChain, want.FullChain))
	}
	return nil
}

// occupied says which of a member's seats count in the merge.
func (c *mergeCheck) occupied(info *wire.PartyPlayInfo, member, guest int, roster *wire.PartyMemberInfo) [2]bool {
	seats := &info.Members[member].Seats
	first, second := seats[0].Score != wire.Score{}, seats[1].Score != wire.Score{}
	switch {
	case member == guest && c.shown.Addr.IsValid():
		return [2]bool{c.shown.Seats[0].Valid, c.shown.Seats[1].Valid}
	case roster != nil:
		return [2]bool{first || roster.Members[member].Seats[0].Entry, second || roster.Members[member].Seats[1].Entry}
	}
	return [2]bool{first || !second, second}
}

// A part is what a member may have had to do with a round. The scores do not
// say, since they repeat the last report of a member that had none.
type part int

const (
	used part = iota
	unused
	notYetPlaying
)

// repeatRound advances the replica by a round that gives the chain of info, if there is one.
func (c *mergeCheck) repeatRound(info *wire.PartyPlayInfo, reports *[wire.MaxMembers]wire.ClientPlayInfo) bool {
	var parts [wire.MaxMembers][]part
	for i := range parts {
		switch scores := reportOf(&info.Members[i], [2]bool{}); scores {
		case wire.ClientPlayInfo{}:
			parts[i] = []part{used, notYetPlaying}
		case reportOf(&c.last.Members[i], [2]bool{}):
			parts[i] = []part{used, unused}
		default:
			parts[i] = []part{used}
		}
	}
	for _, first := range parts[0] {
		for _, second := range parts[1] {
			trial := c.replica
			for i, part := range [...]part{first, second} {
				if part == used {
					trial.Add(i, reports[i])
				} else if part == notYetPlaying {
					trial.Add(i, wire.ClientPlayInfo{})
				}
			}
			if trial.Round(); sameChain(new(trial.Info()), info) {
				c.replica = trial
				return true
			}
		}
	}
	return false
}

func sameChain(a, b *wire.PartyPlayInfo) bool {
	return a.Chain == b.Chain && a.ChainMisses == b.ChainMisses && a.MaxChain == b.MaxChain
}
