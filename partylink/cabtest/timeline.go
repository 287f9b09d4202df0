package cabtest

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	// maxEntries is enough for dozens of songs.
	maxEntries = 4096
	// routineShown is how many reports and heartbeats are kept from each end
	// of an unbroken run of them.
	routineShown = 4
)

// A timeline keeps the latest frames, still sealed: most are never shown.
type timeline struct {
	framing wire.Framing
	start   time.Time

	mu      sync.Mutex
	names   map[netip.Addr]string // of every machine on the LAN
	entries []entry
	lost    int // entries that made way for newer ones
	routine int // the length of the run that entries ends with
}

// An entry is one frame, or the opening or closing of a connection.
type entry struct {
	lan.Record
	skipped int // routine frames left out just before this one
}

func newTimeline(framing wire.Framing) *timeline {
	return &timeline{framing: framing, start: time.Now(), names: make(map[netip.Addr]string)}
}

func (t *timeline) name(addr netip.Addr, name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.names[addr] = name
}

// add is a [monitor.Observer].
func (t *timeline) add(r lan.Record, f wire.Frame) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch f.Command {
	case wire.CmdClientPlayInfo, wire.CmdPartyPlayInfo, wire.CmdHeartBeatRequest, wire.CmdHeartBeatResponse:
		t.routine++
	default:
		t.routine = 0
	}
	var reuse []byte
	if t.routine > 2*routineShown {
		tail := t.entries[len(t.entries)-routineShown:]
		reuse, tail[1].skipped = tail[0].Data[:0], tail[0].skipped+1
		copy(tail, tail[1:])
		t.entries = t.entries[:len(t.entries)-1]
	} else if len(t.entries) == maxEntries {
		t.entries, t.lost = slices.Delete(t.entries, 0, maxEntries/4), t.lost+maxEntries/4
	}
	r.Data = append(reuse, r.Data...)
	t.entries = append(t.entries, entry{Record: r})
}

func (t *timeline) describeFinding(f check.Finding) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	line := fmt.Sprintf("%.3fs %v", f.At.Sub(t.start).Seconds(), f)
	if name := t.names[f.From]; name != "" {
		line += " (" + name + ")"
	}
	return line
}

func (t *timeline) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var text strings.Builder
	if t.lost > 0 {
		fmt.Fprintf(&text, "(%d earlier lines are not kept)\n", t.lost)
	}
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, e := range t.entries {
		if e.skipped > 0 {
			fmt.Fprintf(table, "\t\t\t... %d more reports and heartbeats\n", e.skipped)
		}
		fmt.Fprintf(table, "%9.3fs\t%s\t-> %s\t%s\n",
			e.At.Sub(t.start).Seconds(), t.label(e.From), t.label(e.To), t.describe(e.Record))
	}
	table.Flush()
	return text.String()
}

func (t *timeline) label(at netip.AddrPort) string {
	addr := at.Addr()
	if name, known := t.names[addr]; known || addr != lan.BroadcastAddr(netip.PrefixFrom(addr, 24)) {
		return cmp.Or(name, addr.String())
	}
	return "all"
}

func (t *timeline) describe(r lan.Record) string {
	switch r.Kind {
	case lan.RecordConnect:
		return fmt.Sprintf("(connects to port %d)", r.To.Port())
	case lan.RecordClose:
		return "(closes)"
	}
	var m wire.Message
	frame, err := t.framing.Open(nil, r.Data)
	if err == nil {
		m, err = frame.Decode(wire.LayoutUnknown)
	}
	if err != nil {
		return fmt.Sprintf("(%d bytes: %v)", len(r.Data), err)
	}
	return text.Describe(m)
}
