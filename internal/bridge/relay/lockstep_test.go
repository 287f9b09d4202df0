package relay

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/partylinkd/partylinkd/wire"
)

// However the reports are held up, the host gets a steady stream of them that
// adds up to what the guest sent.
func TestLockstepLosesNoNoteAndKeepsTheHostMoving(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start := time.Unix(0, 0)
		l := startLockstep(start.Add(-wire.LeadIn), wire.RoundTrips{},
			wire.MechaInfo{Seats: [2]wire.Seat{{Entry: true}}})
		var sent, got wire.Score
		var count int32
		now := start
		give := func(r *wire.ClientPlayInfo) {
			if r == nil {
				return
			}
			// The host's own reports pile up while ours lag, and ours while they lead.
			if lag := int32(now.Sub(start)/wire.ReportInterval) - r.Count; r.Count < count || lag > 16 || lag < -1 ||
				!r.Seats[0].Valid {
				t.Fatalf("the host gets %+v after count %d, %d behind its own", r, count, lag)
			}
			count, got = r.Count, got.Then(r.Seats[0].Score)
		}
		wait := func(until time.Time) {
			for !l.due().After(until) {
				now = l.due()
				give(l.fill())
			}
			now = until
		}
		var score wire.Score
		for n := range int32(rapid.IntRange(1, 200).Draw(t, "reports")) {
			delay := rapid.SampledFrom([]time.Duration{0, 0, 0, 0, 0, 0, 300, 1100, 2000, 30_000}).Draw(t,
				"delay") * time.Millisecond
			if arrival := start.Add(time.Duration(n+1)*wire.ReportInterval + delay); arrival.After(now) {
				wait(arrival)
			}
			score.Achievement++
			score.Combo, score.Miss = rapid.Int32Range(0, 9).Draw(t, "combo"),
				rapid.IntRange(0, 20).Draw(t, "miss") == 20
			sent = sent.Then(score)
			give(l.report(now, &wire.ClientPlayInfo{
				Count: n + 1, Seats: [2]wire.SeatReport{{Valid: true, Score: score}},
			}))
		}
		if give(l.finish()); got != sent {
			t.Fatalf("the host adds up %+v, but the guest sent %+v", got, sent)
		}
	})
}

func TestLockstepLeavesTimelyReportsAlone(t *testing.T) {
	now := time.Unix(0, 0)
	l := startLockstep(now, wire.RoundTrips{}, wire.MechaInfo{})
	now = now.Add(wire.LeadIn)
	for _, count := range []int32{1, 2, 4, 5, 5} { // one skipped, and the last repeated
		r := &wire.ClientPlayInfo{Count: count}
		if at := now.Add(time.Duration(count) * wire.ReportInterval); !l.due().After(at) || l.report(at, r) != r {
			t.Errorf("report %d is replaced", count)
		}
	}
	if l.finish() != nil || !l.due().IsZero() {
		t.Error("something follows the last report")
	}
}

func TestOutboxPacesABacklog(t *testing.T) {
	o := newOutbox()
	for range maxWaiting {
		if err := o.add(wire.Frame{}, false); err != nil {
			t.Fatal(err)
		}
	}
	if o.add(wire.Frame{}, false) == nil {
		t.Error("one frame too many is accepted")
	}
	start, sent := time.Unix(1, 0), 0
	for now := start; !now.IsZero(); {
		elapsed := now.Sub(start)
		if now = o.flush(now, func(wire.Frame) { sent++ }); sent > paceBurst+int(elapsed/paceInterval) {
			t.Fatalf("%d frames in %v", sent, elapsed)
		}
	}
	if sent != maxWaiting {
		t.Errorf("%d of %d frames were sent", sent, maxWaiting)
	}
}

func TestMailboxHoldsOneBacklog(t *testing.T) {
	for extra, want := range []bool{false, true} {
		m := newInbox()
		for range MaxBacklog + extra {
			m.Send(wire.Frame{})
		}
		if got := m.collect().flooded; got != want {
			t.Errorf("with %d frames too many, flooded is %v", extra, got)
		}
	}
}
