package scoreboard

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/task/spool"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/cab"
)

// A Style is one of the three ways to show events.
type Style int

// The styles.
const (
	Plain Style = iota // lines, with the scores once a second
	Live               // lines, above a board that is redrawn in place
	JSON               // every event, one to a line
)

// backlog is how many events wait for a reader: a quarter of an hour of play.
const backlog = 4096

// A Printer shows the events of one or more cabs, and never makes them wait. It
// is safe for concurrent use.
type Printer struct {
	// WorldLink, if set before use, leaves addresses out of the lines for people.
	// There they are made from keychips, and name no place.
	WorldLink bool

	out    io.Writer
	style  Style
	queue  *spool.Queue[labelled]
	broken context.Context // ends with the first error from out
	fail   context.CancelCauseFunc

	mu       sync.Mutex
	board    []string // on the screen, below the lines
	scoredAt time.Time
	last     string // the latest line, which is not worth repeating
}

type labelled struct {
	label string
	cab.Event
}

// New returns a Printer that writes to out. It must be closed.
func New(out io.Writer, style Style) *Printer {
	p := &Printer{out: out, style: style}
	p.broken, p.fail = context.WithCancelCause(context.Background())
	p.queue = spool.New(backlog, p.print, p.printLoss)
	return p
}

// Follow takes events until ctx ends, and then those that are still waiting. It
// fails if the output does. A label tells one cab's lines from another's.
func (p *Printer) Follow(ctx context.Context, label string, events <-chan cab.Event) error {
	for {
		select {
		case e := <-events:
			p.queue.Add(labelled{label, e})
		case <-p.broken.Done():
			return context.Cause(p.broken)
		case <-ctx.Done():
			if len(events) == 0 {
				return nil
			}
		}
	}
}

// Close prints what is queued, as [spool.Queue.Close] does.
func (p *Printer) Close(ctx context.Context) error {
	return cmp.Or(p.queue.Close(ctx), context.Cause(p.broken))
}

func (p *Printer) check(err error) {
	if err != nil {
		p.fail(fmt.Errorf("write events: %w", err))
	}
}

func (p *Printer) print(e labelled) {
	if p.style == JSON {
		e.Reason = cmp.Or(explain.Cause(e.Cause), e.Reason)
		p.check(text.WriteJSON(p.out, e.Event))
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var screen bytes.Buffer
	p.erase(&screen)
	if line := text.Clean(p.line(e.Event)); line != "" && e.label+line != p.last && p.wants(e.Event) {
		p.last = e.label + line
		fmt.Fprintf(&screen, "%s %s\n", e.At.Format(p.timeLayout()), p.last)
	}
	switch {
	case p.style == Live && e.Kind == cab.ScoresChanged:
		p.board = board(e.Party, e.Title)
	case e.Kind == cab.Finished || e.Kind == cab.Aborted:
		p.board = nil
	}
	p.draw(&screen)
	_, err := screen.WriteTo(p.out)
	p.check(err)
}

// timeLayout gives dates to lines that are likely to end up in a file.
func (p *Printer) timeLayout() string {
	if p.style == Live {
		return time.TimeOnly
	}
	return time.DateTime
}

func (p *Printer) printLoss(events int) {
	format := "%d events are missing here, because the output was not being read\n"
	if p.style == JSON {
		format = `{"event":"lost","count":%d}` + "\n"
	}
	_, err := fmt.Fprintf(p.Above(p.out), format, events)
	p.check(err)
}

// wants thins the scores out: four lines a second are too many to read.
func (p *Printer) wants(e cab.Event) bool {
	if e.Kind != cab.ScoresChanged {
		return true
	}
	if p.style == Live || e.At.Sub(p.scoredAt) < time.Second {
		return false
	}
	p.scoredAt = e.At
	return true
}

// Above returns a writer for whole lines that go to the same terminal by way of
// w, such as a log. They then appear above the board, and not through it.
func (p *Printer) Above(w io.Writer) io.Writer {
	if p.style != Live {
		return w
	}
	return above{p, w}
}

type above struct {
	printer *Printer
	w       io.Writer
}

func (a above) Write(lines []byte) (int, error) {
	a.printer.mu.Lock()
	defer a.printer.mu.Unlock()
	a.printer.erase(a.printer.out)
	defer a.printer.draw(a.printer.out)
	return a.w.Write(lines)
}

func (p *Printer) erase(w io.Writer) {
	if len(p.board) > 0 {
		fmt.Fprintf(w, "\x1b[%dF\x1b[J", len(p.board))
	}
}

// draw turns wrapping off, so that a narrow terminal cannot add lines to erase.
func (p *Printer) draw(w io.Writer) {
	for _, line := range p.board {
		fmt.Fprintf(w, "\x1b[?7l%s\x1b[?7h\n", line)
	}
}
