package scenario

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// A Delay is the time that guests' reports took from one cab through the server
// to the other, in milliseconds.
type Delay struct {
	Reports int     `json:"reports"`
	Median  float64 `json:"median_ms"`
	P99     float64 `json:"p99_ms"`
	Worst   float64 `json:"worst_ms"`
}

// delays times reports by the one clock that both their ends have.
type delays struct {
	mu       sync.Mutex
	inFlight map[reportID]time.Time
	taken    []time.Duration
}

type reportID struct {
	from  netip.AddrPort
	count int32
}

func (d *delays) observe(r lan.Record, f wire.Frame) {
	var report wire.ClientPlayInfo
	if f.Command != wire.CmdClientPlayInfo || f.DecodeInto(&report) != nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	id := reportID{r.From, report.Count}
	switch sent, known := d.inFlight[id]; {
	case r.Sent && !known: // the last report repeats a count
		d.inFlight[id] = r.At
	case !r.Sent && known:
		d.taken = append(d.taken, r.At.Sub(sent))
		delete(d.inFlight, id)
	}
}

// summary returns nil if no report has arrived.
func (d *delays) summary() *Delay {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.taken) == 0 {
		return nil
	}
	slices.Sort(d.taken)
	percentile := func(p int) float64 { return float64(d.taken[(len(d.taken)*p-1)/100].Microseconds()) / 1000 }
	return &Delay{Reports: len(d.taken), Median: percentile(50), P99: percentile(99), Worst: percentile(100)}
}
