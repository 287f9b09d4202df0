package scenario

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/console/scoreboard"
	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/sim/monitor"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/fault"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// maxListed is the most cabs whose every outcome gets a line of progress.
const maxListed = 10

// Options say where a scenario runs.
type Options struct {
	// Networks has one real network for each cab, or none to run in memory.
	Networks []lan.Network
	// WorldLink, if set, is the lobby of the server to play on instead. Dial, if
	// set, reaches that.
	WorldLink *url.URL
	Dial      worldlink.DialFunc
	// Codec has defaults, except on a real LAN. There, zero versions are learned.
	Codec wire.Codec
	// Tap, if set, wraps each cab's network.
	Tap      func(lan.Network) lan.Network
	Progress io.Writer
	Log      zerolog.Logger
}

// A runner is the one goroutine that follows a run.
type runner struct {
	*Scenario
	Options
	start  time.Time
	cabs   []*simCab
	byName map[string]*simCab

	memory   *memlan.LAN // nil unless the run is in memory
	path     memlan.Faults
	server   *server // nil unless it is on WorldLink
	monitors []*monitor.Monitor

	calls   chan func() // from the cabs and the timers
	stopped chan struct{}
	running int // cabs that play and have not ended
	pending int // faults to come at a known time
	failure error
}

// A simCab is a cab of the run.
type simCab struct {
	*fault.Cab
	network lan.Network
	support []task.Func // what its network needs
	start   time.Duration
	node    *memlan.Node   // in memory
	path    *memlan.Faults // once it has faults of its own
	waiting []*Fault       // for a state
	songs   int            // that it sets out to finish
	hosts   []netip.Addr   // of the songs that it finished
	// abortTexts are all that an `aborted` expectation may match.
	abortTexts []string
	report     CabReport
}

// Run plays the scenario in real time, and reports on it. It ends when every
// expectation is settled, when no cab has anything left to do, at the timeout,
// or with ctx. An expectation that fails is no error. With an error there is still
// a report, which has no cabs if the run did not begin.
func Run(ctx context.Context, s *Scenario, options Options) (*Report, error) {
	r := &runner{
		Scenario: s, Options: options,
		byName: make(map[string]*simCab), calls: make(chan func()), stopped: make(chan struct{}),
	}
	if r.failure = r.setUp(ctx); r.failure != nil {
		return r.newReport(Failed), r.failure
	}
	r.start = time.Now()
	r.printf("%s: %s", s.Name, r.introduction())
	for i := range s.Faults {
		if f := &s.Faults[i]; f.When == wire.StateFirst {
			r.schedule(f)
		} else {
			target := r.byName[text.NameKey(f.Cab)]
			target.waiting = append(target.waiting, f)
		}
	}

	cabCtx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, a := range r.cabs {
		running.Go(func() { r.runCab(cabCtx, a) })
	}
	report := r.report(r.wait(ctx))
	close(r.stopped)
	stop()
	running.Wait()
	return report, r.failure
}

// post has the runner's goroutine do something, unless the run is over.
func (r *runner) post(call func()) {
	select {
	case r.calls <- call:
	case <-r.stopped:
	}
}

func (r *runner) schedule(f *Fault) {
	if f.At == 0 {
		r.apply(f)
		return
	}
	r.pending++
	time.AfterFunc(f.At, func() {
		r.post(func() {
			r.pending--
			r.apply(f)
		})
	})
}

// runCab runs one cab, and passes its events to the runner.
func (r *runner) runCab(ctx context.Context, a *simCab) {
	if !task.Sleep(ctx, a.start) {
		return
	}
	play := func(ctx context.Context) error {
		return a.RunWith(ctx, a.network, func(e cab.Event) { r.post(func() { r.handle(a, e) }) })
	}
	err := task.Beside(play, a.support...)(ctx)
	r.post(func() {
		if r.running--; err != nil && r.failure == nil {
			r.failure = fmt.Errorf("cab %s: %w", a.report.Name, err)
		}
	})
}

func (r *runner) handle(a *simCab, e cab.Event) {
	switch e.Kind {
	case cab.StateChanged:
		a.waiting = slices.DeleteFunc(a.waiting, func(f *Fault) bool {
			if f.When == e.Party.State {
				r.schedule(f)
			}
			return f.When == e.Party.State
		})
		if e.Party.State == wire.StatePlay {
			r.printOutcome(a, "plays")
		}
	case cab.Finished:
		result := cab.ResultOf(e.Party)
		a.report.Results, a.hosts = append(a.report.Results, result), append(a.hosts, e.Party.Host)
		r.printOutcome(a, "finished: "+scoreboard.Scores(result))
	case cab.Aborted:
		reason := explain.Cause(e.Cause)
		a.report.Aborts = append(a.report.Aborts, reason)
		a.abortTexts = append(a.abortTexts, reason, string(e.Cause.Code), formatReleasedReason(e.Err))
		r.printOutcome(a, "left its party: "+reason)
	}
}

// wait returns why the run ended.
func (r *runner) wait(ctx context.Context) Ending {
	timeout, tick := time.After(r.Timeout+r.stagger()), time.NewTicker(time.Second)
	defer tick.Stop()
	for unsettled := r.Expect; ; {
		// What is settled stays so, which keeps a large run's checks linear.
		for len(unsettled) > 0 && r.settled(&unsettled[0]) {
			unsettled = unsettled[1:]
		}
		if r.failure != nil {
			return Failed
		}
		if r.pending == 0 && (len(unsettled) == 0 || r.running == 0) {
			return Done
		}
		select {
		case call := <-r.calls:
			call()
		case <-tick.C:
			r.summarize()
		case <-timeout:
			return TimedOut
		case <-ctx.Done():
			return Interrupted
		}
	}
}

func (r *runner) printf(format string, args ...any) {
	fmt.Fprintf(r.Progress, "%6.1fs  %s\n", time.Since(r.start).Seconds(), text.Clean(fmt.Sprintf(format, args...)))
}

func (r *runner) printOutcome(a *simCab, what string) {
	if len(r.cabs) <= maxListed {
		r.printf("%s %s", a.report.Name, what)
	}
}

func (r *runner) summarize() {
	if len(r.cabs) <= maxListed {
		return
	}
	var playing, songs, aborts int
	for _, a := range r.cabs {
		if a.Status().Party.State == wire.StatePlay {
			playing++
		}
		songs, aborts = songs+len(a.report.Results), aborts+len(a.report.Aborts)
	}
	r.printf("%d cabs playing, %d results, %d parties left early", playing, songs, aborts)
}
