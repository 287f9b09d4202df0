package decode

import (
	"errors"
	"fmt"

	"github.com/partylinkd/partylinkd/partylink/history"
	"github.com/partylinkd/partylinkd/partylink/record"
)

// historyBatch is how many parties share one wait for the disk.
const historyBatch = 256

// A historyPrinter appends a capture's parties to a history, besides printing them.
type historyPrinter struct {
	printer
	path   string
	merger Merger
	batch  []record.Party
	err    error
}

// withHistory fails at once if path cannot take a history. An empty path is none.
func withHistory(next printer, path string) (printer, error) {
	if path == "" {
		return next, nil
	}
	p := &historyPrinter{printer: next, path: path}
	p.merger.Emit = p.addRecord
	p.flush()
	return p, p.err
}

func (p *historyPrinter) Party(party *Party) {
	p.printer.Party(party)
	p.merger.Add(party)
}

func (p *historyPrinter) addRecord(party record.Party) {
	p.batch = append(p.batch, party)
	if len(p.batch) == historyBatch {
		p.flush()
	}
}

func (p *historyPrinter) flush() {
	if p.err == nil {
		if err := history.Append(p.path, p.batch...); err != nil {
			p.err = fmt.Errorf("--history: %w", err)
		}
	}
	p.batch = p.batch[:0]
}

func (p *historyPrinter) finish(s Summary) error {
	p.merger.Flush()
	p.flush()
	return errors.Join(p.printer.finish(s), p.err)
}
