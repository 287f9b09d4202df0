package relay

import (
	"sync"
	"time"

	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// A tracker keeps the record of an end's party for other goroutines to read.
type tracker struct {
	mu     sync.Mutex
	record record.Tracker
	// Both are called by the end's own goroutine, and onOver only once.
	onJoined, onOver func()
}

func (t *tracker) track(m wire.Message) {
	t.change(func() { t.record.Add(time.Now(), m) })
	if result, ok := m.(*wire.JoinResult); ok && result.Result == wire.JoinSuccess && !t.Over() {
		t.onJoined()
	}
}

// cut settles a party that its messages have not.
func (t *tracker) cut(outcome record.Outcome, cause record.Cause) {
	t.change(func() { t.record.Cut(time.Now(), outcome, cause) })
}

func (t *tracker) change(change func()) {
	t.mu.Lock()
	wasOver := t.record.Over()
	change()
	ended := !wasOver && t.record.Over()
	t.mu.Unlock()
	if ended {
		t.onOver()
	}
}

// Watch implements [CabEnd].
func (t *tracker) Watch(withReports bool, onJoined, onOver func()) {
	t.record.SkipReports, t.onJoined, t.onOver = !withReports, onJoined, onOver
}

// Over reports whether the party has ended, though its session may linger.
func (t *tracker) Over() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.record.Over()
}

// Party returns the party as it stands.
func (t *tracker) Party() record.Party {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.record.Party()
}
