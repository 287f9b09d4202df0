package history

import (
	"hash/maphash"
	"iter"
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/partylink/record"
)

const (
	// maxResultSkew is how far apart two histories may date a party that has a result in both.
	// maxSkew is the same for any other party, which only its song and players identify.
	maxResultSkew, maxSkew = 10 * time.Minute, time.Minute
	// mergeWindow is how many parties wait for another record of themselves.
	mergeWindow = 1024
	// roundAchievement is 0.01 %. Multiples of it, such as the maximum, recur. Other scores hardly do.
	roundAchievement = 100
)

// Merge yields each party of the histories once, though several sites recorded it or a
// capture was decoded twice. It interleaves the histories by time, and prefers a record
// that has the result. It holds 1,024 parties, and a hash of each of the others.
//
// Records in different histories are of one party if song, players and result are equal and
// they begin within 10 minutes, or within 1 minute if one lacks the result. Equal results with
// two scores that are not round match at any distance. A record matches at most one of each
// other history, so a rematch with the same scores counts again.
func Merge(histories ...iter.Seq[record.Party]) iter.Seq[record.Party] {
	return func(yield func(record.Party) bool) {
		m := merger{
			seed: maphash.MakeSeed(), historyCount: len(histories), seen: make(map[uint64]struct{}),
			resultCounts: make(map[uint64][]int32), byRoster: make(map[uint64][]*candidate),
		}
		for index, party := range interleave(histories) {
			m.add(index, party)
			if len(m.window) > mergeWindow && !yield(m.removeOldest()) {
				return
			}
		}
		for len(m.window) > 0 {
			if !yield(m.removeOldest()) {
				return
			}
		}
	}
}

// interleave yields the parties with the index of their history, the earliest head first.
func interleave(histories []iter.Seq[record.Party]) iter.Seq2[int, record.Party] {
	type cursor struct {
		index int
		head  record.Party
		next  func() (record.Party, bool)
	}
	return func(yield func(int, record.Party) bool) {
		var cursors []*cursor
		for index, history := range histories {
			next, stop := iter.Pull(history)
			defer stop()
			if head, ok := next(); ok {
				cursors = append(cursors, &cursor{index, head, next})
			}
		}
		for len(cursors) > 0 {
			earliest := slices.MinFunc(cursors, func(a, b *cursor) int { return a.head.Began.Compare(b.head.Began) })
			if !yield(earliest.index, earliest.head) {
				return
			}
			head, ok := earliest.next()
			earliest.head = head
			if !ok {
				cursors = slices.DeleteFunc(cursors, func(c *cursor) bool { return c == earliest })
			}
		}
	}
}

type merger struct {
	seed         maphash.Seed
	historyCount int

	seen         map[uint64]struct{} // hashes of whole records
	resultCounts map[uint64][]int32  // by hash of a distinctive result, then by history
	window       []*candidate        // oldest first
	byRoster     map[uint64][]*candidate
}

// A candidate is a party that has not been yielded yet.
type candidate struct {
	party     record.Party
	histories []int // that recorded it
	// Hashes of the song and the names, of those with the scores, and of the cabs' locations.
	roster, result, locations uint64
}

func (m *merger) add(index int, party record.Party) {
	c := m.newCandidate(index, party)
	if !m.markSeen(c) {
		return
	}
	isNewResult := m.countResult(c)
	if match := m.findMatch(c); match != nil {
		match.histories = append(match.histories, index)
		if party.Final && !match.party.Final {
			match.party, match.result = party, c.result
		}
		return
	}
	if isNewResult {
		m.window = append(m.window, c)
		m.byRoster[c.roster] = append(m.byRoster[c.roster], c)
	}
}

func (m *merger) newCandidate(index int, party record.Party) *candidate {
	type location struct {
		site string
		addr netip.Addr
	}
	c := &candidate{party: party, histories: []int{index}, roster: combineHash(m.seed, 0, party.Music)}
	for member, player := range party.Players() {
		c.roster = combineHash(m.seed, c.roster, player.Name)
		c.result = combineHash(m.seed, c.result, player.Standing)
		c.locations = combineHash(m.seed, c.locations, location{member.Site, member.Addr})
	}
	c.result = combineHash(m.seed, c.result, c.roster)
	return c
}

func combineHash[T comparable](seed maphash.Seed, hash uint64, value T) uint64 {
	return maphash.Comparable(seed, [2]uint64{hash, maphash.Comparable(seed, value)})
}

// markSeen reports whether c differs from every earlier record in time, location or result.
func (m *merger) markSeen(c *candidate) (isNew bool) {
	if c.party.Began.IsZero() && !c.party.Final { // nothing distinguishes one failure from the next
		return true
	}
	began, started := c.party.Began.UnixMicro(), c.party.Started.UnixMicro()
	hash := combineHash(m.seed, c.result^c.locations, [2]int64{began, started})
	_, exists := m.seen[hash]
	m.seen[hash] = struct{}{}
	return !exists
}

// findMatch returns the candidate nearest in time that is another record of c's party, or nil.
func (m *merger) findMatch(c *candidate) (match *candidate) {
	for _, other := range m.byRoster[c.roster] {
		if c.isSameParty(other) && (match == nil || c.measureSkew(other) < c.measureSkew(match)) {
			match = other
		}
	}
	return match
}

// countResult reports whether c's history has c's result more often than any other history
// has so far, whatever their clocks say. It returns true for a result that two parties could well share.
func (m *merger) countResult(c *candidate) (isNew bool) {
	if m.historyCount == 1 || !isDistinctive(&c.party) {
		return true
	}
	counts := m.resultCounts[c.result]
	if counts == nil {
		counts = make([]int32, m.historyCount)
		m.resultCounts[c.result] = counts
	}
	isNew = counts[c.histories[0]] == slices.Max(counts)
	counts[c.histories[0]]++
	return isNew
}

func isDistinctive(party *record.Party) bool {
	count := 0
	for _, player := range party.Players() {
		if player.Achievement%roundAchievement != 0 {
			count++
		}
	}
	return party.Final && count >= 2
}

func (m *merger) removeOldest() record.Party {
	oldest := m.window[0]
	m.window = m.window[1:]
	m.byRoster[oldest.roster] = m.byRoster[oldest.roster][1:]
	if len(m.byRoster[oldest.roster]) == 0 {
		delete(m.byRoster, oldest.roster)
	}
	return oldest.party
}

func (c *candidate) measureSkew(other *candidate) time.Duration {
	return c.party.Began.Sub(other.party.Began).Abs()
}

// isSameParty compares a new record with an earlier one of the same song and names.
func (c *candidate) isSameParty(other *candidate) bool {
	haveResults := c.party.Final && other.party.Final
	switch {
	case haveResults && c.result != other.result:
		return false
	case slices.Contains(other.histories, c.histories[0]):
		// Two programs share one file, or two files were concatenated.
		overlap := c.party.Began.Before(other.party.Ended) && other.party.Began.Before(c.party.Ended)
		return haveResults && overlap && c.locations != other.locations
	case haveResults:
		return c.measureSkew(other) <= maxResultSkew
	}
	return c.measureSkew(other) <= maxSkew
}
