package conform

import (
	"fmt"
	"net/netip"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/wire"
)

// The slots of a party.
const (
	hostSlot = iota
	guestSlot
)

// A mergeValidator repeats each round of a host with [partylink.Merge]. Package check must
// allow for relays that fold reports. This one knows the guest's reports, and allows nothing.
type mergeValidator struct {
	f           *fixture
	hostEntries [2]bool
	pending     []wire.ClientPlayInfo // the guest's reports that no round has used
	replica     partylink.Merge
	// last has the previous scores. Its history is unknown unless hasHistory is set.
	last       wire.PartyPlayInfo
	hasHistory bool

	lastCount      int32 // of the guest's last used report
	hostOnlyRounds int32 // since that report
	skippedCounts  int32 // the longest gap in the guest's counts that had no round of the host's
}

func newMergeValidator(
	f *fixture, roster *wire.PartyMemberInfo, reports []wire.ClientPlayInfo, previous *wire.PartyPlayInfo,
) *mergeValidator {
	v := &mergeValidator{f: f, hostEntries: listEntries(roster.Members[hostSlot]), pending: reports}
	v.hasHistory = previous != nil
	if v.hasHistory {
		v.last.History = previous.History
	}
	v.replica.Begin([...]netip.Addr{f.Target, roster.Members[guestSlot].Addr})
	for slot := range wire.MaxMembers {
		v.replica.Finish(slot) // so that a round uses exactly what it is given
	}
	return v
}

func (v *mergeValidator) validate(actual *wire.PartyPlayInfo) {
	isFinal := actual.CalcStatus == wire.CalcFinal
	if v.last.CalcStatus == wire.CalcFinal && *actual != v.last {
		v.f.fail("no change after the final PartyPlayInfo", "%s", text.Describe(actual))
	}
	// The last round may be sent only once, as the final scores.
	isNewRound := v.last.Members[hostSlot].Addr != v.f.Target || actual.History != v.last.History
	if isNewRound {
		v.repeatRound(actual)
	}
	expected := v.replica.Info()
	if isFinal {
		expected = v.replica.Final()
	}
	for slot, member := range &expected.Members {
		name := fmt.Sprint("PartyPlayInfo member ", slot)
		requireEqual(v.f, name+" address", member.Addr, actual.Members[slot].Addr)
		requireEqual(v.f, name+" active", member.Active, actual.Members[slot].Active)
		for i, seat := range member.Seats {
			requireEqual(v.f, fmt.Sprint(name, " seat ", i), seat, actual.Members[slot].Seats[i])
		}
	}
	requireEqual(v.f, "PartyPlayInfo", summarizeChain(&expected), summarizeChain(actual))
	if isNewRound {
		v.validateHistory(actual)
	}
	v.last = *actual
}

type chainSummary struct {
	Chain, ChainMisses, MaxChain int32
	CalcStatus                   wire.CalcStatus
	FullChain                    bool
}

func summarizeChain(info *wire.PartyPlayInfo) chainSummary {
	return chainSummary{info.Chain, info.ChainMisses, info.MaxChain, info.CalcStatus, info.FullChain}
}

// repeatRound gives the replica the reports that the round in actual has used.
func (v *mergeValidator) repeatRound(actual *wire.PartyPlayInfo) {
	var hostReport wire.ClientPlayInfo
	isHostUsed := false
	for i, seat := range &actual.Members[hostSlot].Seats {
		hostReport.Seats[i] = wire.SeatReport{Valid: v.hostEntries[i], Score: seat.Score}
		isHostUsed = isHostUsed || seat.Score != v.last.Members[hostSlot].Seats[i].Score
	}
	guestReport := v.takeGuestReport(actual, isHostUsed)
	runRound := func(withHost bool) partylink.Merge {
		trial := v.replica
		if withHost {
			trial.Add(hostSlot, hostReport)
		}
		if guestReport != nil {
			trial.Add(guestSlot, *guestReport)
		}
		trial.Round()
		return trial
	}
	// Unchanged scores of the host are either a report that equals its last, or no report.
	trial := runRound(true)
	if info := trial.Info(); !isHostUsed && guestReport != nil &&
		(info.Chain != actual.Chain || info.ChainMisses != actual.ChainMisses || info.MaxChain != actual.MaxChain) {
		trial = runRound(false)
	}
	v.replica = trial
}

// takeGuestReport returns the guest's report in this round with a count of 0, or nil if the
// round has none. It validates that rounds use the reports with the lowest count.
func (v *mergeValidator) takeGuestReport(actual *wire.PartyPlayInfo, isHostUsed bool) *wire.ClientPlayInfo {
	if isHostUsed && v.skippedCounts > 1 { // the host was still playing during that gap
		v.f.failTiming("rounds with only the host's reports, whose counts are lower",
			"none while the guest skipped %d counts", v.skippedCounts)
	}
	if len(v.pending) == 0 {
		return nil
	}
	report := v.pending[0]
	gap := max(report.Count-v.lastCount-1, 0)
	if actual.Members[guestSlot].Seats[0].Achievement == v.last.Members[guestSlot].Seats[0].Achievement {
		v.hostOnlyRounds++
		if v.hostOnlyRounds > gap+1 { // the host's last report may repeat a count
			v.f.fail(fmt.Sprint("a round with the guest's report of count ", report.Count),
				"%d rounds without it", v.hostOnlyRounds)
		}
		return nil
	}
	if v.hostOnlyRounds == 0 {
		v.skippedCounts = max(v.skippedCounts, gap)
	}
	v.pending, v.lastCount, v.hostOnlyRounds = v.pending[1:], report.Count, 0
	report.Count = 0
	return &report
}

// validateHistory requires the previous history with this round appended.
func (v *mergeValidator) validateHistory(actual *wire.PartyPlayInfo) {
	if !v.hasHistory {
		v.hasHistory = true
		return
	}
	var links []wire.ChainLink
	for _, link := range v.last.History {
		if link.Packet != 0 {
			links = append(links, link)
		}
	}
	links = append(links, wire.ChainLink{Packet: v.last.Round() + 1, Chain: v.replica.Info().Chain})
	var expected wire.PartyPlayInfo
	copy(expected.History[:], links[max(0, len(links)-len(expected.History)):])
	requireEqual(v.f, "PartyPlayInfo history", expected.History, actual.History)
}

// finish returns the final scores, once the host has ordered News.
func (v *mergeValidator) finish() *wire.PartyPlayInfo {
	requireEqual(v.f, "calc status of the last PartyPlayInfo before News", wire.CalcFinal, v.last.CalcStatus)
	requireEqual(v.f, "reports of the guest that no round has used", 0, len(v.pending))
	return &v.last
}
