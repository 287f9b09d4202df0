package summary

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/record"
)

// A Filter chooses parties. Its zero value admits all.
type Filter struct {
	Since time.Time
	// Player is a name, in any case or width. Only that player's standing and bests are listed.
	Player string
	// Music is a song's id, or a part of its title.
	Music string
}

func (f Filter) apply(parties iter.Seq[record.Party]) iter.Seq[record.Party] {
	return func(yield func(record.Party) bool) {
		for party := range parties {
			if f.admits(&party) && !yield(party) {
				return
			}
		}
	}
}

func (f Filter) admits(party *record.Party) bool {
	if timeOf(party).Before(f.Since) || !f.admitsSong(party) {
		return false
	}
	for _, player := range party.Players() {
		if f.admitsName(player.Name) {
			return true
		}
	}
	return f.Player == ""
}

func (f Filter) admitsSong(party *record.Party) bool {
	if f.Music == "" {
		return true
	}
	if id, err := strconv.Atoi(f.Music); err == nil {
		return int(party.Music) == id || party.Title == f.Music
	}
	return strings.Contains(text.NameKey(party.Title), text.NameKey(f.Music))
}

func (f Filter) admitsName(name string) bool {
	return f.Player == "" || text.NameKey(name) == text.NameKey(f.Player)
}

// ParseSince reads a date, a date and time, or a time before now. Without an
// offset, a time is in now's zone.
func ParseSince(words string, now time.Time) (time.Time, error) {
	when := strings.ToUpper(strings.TrimSpace(words))
	if days, ok := map[string]int{"TODAY": 0, "YESTERDAY": 1}[when]; ok {
		return time.Date(now.Year(), now.Month(), now.Day()-days, 0, 0, 0, 0, now.Location()), nil
	}
	if digits, ok := strings.CutSuffix(when, "D"); ok {
		if days, err := strconv.ParseUint(digits, 10, 16); err == nil {
			return now.AddDate(0, 0, -int(days)), nil
		}
	}
	if ago, err := time.ParseDuration(strings.ToLower(when)); err == nil && ago > 0 {
		return now.Add(-ago), nil
	}
	when = strings.NewReplacer("/", "-", "T", " ").Replace(when)
	for _, layout := range []string{"2006-1-2", "2006-1-2 15:04", "2006-1-2 15:04:05", "2006-1-2 15:04:05Z07:00"} {
		if at, err := time.ParseInLocation(layout, when, now.Location()); err == nil {
			return at, nil
		}
	}
	const examples = `2026-03-14, "2026-03-14 20:00", today, 7d or 3h`
	return time.Time{}, fmt.Errorf("%q is not a time: write it like %s", words, examples)
}
