package conform

import (
	"fmt"
	"net/netip"
	"unicode/utf8"

	"github.com/partylinkd/partylinkd/wire"
)

// newMecha returns a cab of the suite. Its fields all differ, so that a swap shows.
func newMecha(addr netip.Addr, music int32, seatCount int, layout wire.Layout) wire.MechaInfo {
	mecha := wire.MechaInfo{Joined: true, Addr: addr, Music: music, Seats: [2]wire.Seat{
		{Entry: true, UserID: wire.GuestUserID, Name: "ＣＯＮＦＯＲＭ", Icon: 10, Rating: 12345, Class: 5, MaxClass: 7},
		{UserID: wire.GuestUserID, Name: "ＧＵＥＳＴ", Icon: 1, Difficulty: wire.DifficultyNone},
	}}
	if seatCount == 2 {
		mecha.Seats[1] = wire.Seat{
			Entry: true, UserID: wire.GuestUserID, Name: `２Ｐ"\`, Icon: 11, Difficulty: wire.DifficultyAdvanced,
			Rating: 678, Class: 8, MaxClass: 9,
		}
	}
	if layout == wire.LayoutNew {
		mecha.Seats[0].UserType = 3
	}
	return mecha
}

// validateMecha validates how the target describes itself in the message called name.
func (f *fixture) validateMecha(name string, mecha wire.MechaInfo, music int32) {
	f.requireTargetAddr(name+" IpAddress", mecha.Addr)
	requireEqual(f, name+" IsJoin", true, mecha.Joined)
	requireEqual(f, name+" MusicID", music, mecha.Music)
	if listEntries(mecha) == [2]bool{} {
		f.fail(name+" with a player in a seat", "Entrys [false false]")
	}
	for i, seat := range mecha.Seats {
		if seat.Entry && seat.Difficulty == wire.DifficultyNone {
			f.fail(fmt.Sprintf("%s with a difficulty of 0 to 4 in seat %d, which has a player", name, i), "-1")
		}
		if seat.Entry && seat.UserID.IsReal() && int32(seat.UserID) < 0 {
			f.fail(name+" with user ids that a partner can upload", "the id in seat %d has bit 31 set", i)
		}
		if length := utf8.RuneCountInString(seat.Name); length > wire.MaxNameLength {
			f.warn("%s has a name of %d characters, expected at most %d", name, length, wire.MaxNameLength)
		}
	}
}

func listEntries(mecha wire.MechaInfo) [2]bool {
	return [2]bool{mecha.Seats[0].Entry, mecha.Seats[1].Entry}
}

// A chart scripts the reports of the suite's cab in one song.
type chart struct {
	seatCount int
	counts    []int32
	// edit, if set, changes the report at each index, which otherwise has no miss.
	edit func(index int, seats *[2]wire.SeatReport)
	// fullCombos are those of the last report.
	fullCombos [2]wire.FullCombo
}

// listCounts returns the counts 1 to last, and last again, as a cabinet sends them.
func listCounts(last int32) (counts []int32) {
	for count := range last {
		counts = append(counts, count+1)
	}
	return append(counts, last)
}

// buildReports returns reports whose first achievement rises strictly, so that
// each can be identified in a PartyPlayInfo. Two seats tie unless edit changes that.
func (c chart) buildReports(addr netip.Addr) (reports []wire.ClientPlayInfo) {
	var missCounts [2]int32
	for index, count := range c.counts {
		report := wire.ClientPlayInfo{Addr: addr, Count: count}
		for seat := range c.seatCount {
			report.Seats[seat] = wire.SeatReport{Valid: true, Score: wire.Score{
				Achievement: wire.MaxAchievement * wire.Achievement(index+1) / wire.Achievement(len(c.counts)),
				Combo:       int32(1 + (index+2*seat)%4),
			}}
		}
		if c.edit != nil {
			c.edit(index, &report.Seats)
		}
		for i := range report.Seats {
			seat := &report.Seats[i]
			if seat.Miss {
				missCounts[i] += 2 // the chain counts reports with a miss, not misses
			}
			seat.MissCount = missCounts[i]
			if index == len(c.counts)-1 {
				seat.FullCombo = c.fullCombos[i]
			}
		}
		reports = append(reports, report)
	}
	return reports
}
