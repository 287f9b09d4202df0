// Package history keeps parties in a file, as one line of JSON each: the member
// "format", and then those of a [record.Party].
//
// The file is only ever appended to, so a crash or a full disk can damage no
// more than the line being written, and several programs can share one file.
package history

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/appendfile"
	"github.com/partylinkd/partylinkd/internal/task/spool"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/record"
)

// Format is the version of the lines that this package writes.
const Format = 1

// backlog is how many parties wait for a disk that has stalled.
const backlog = 1024

type line struct {
	Format int `json:"format"`
	record.Party
}

// Append adds parties to the history at path, and returns once they are on the
// disk. If there is no such file it makes one, which only its owner can read.
func Append(path string, parties ...record.Party) error {
	file := appendfile.New(path, os.O_RDWR)
	return cmp.Or(appendParties(file, parties...), file.Close())
}

func appendParties(file *appendfile.File, parties ...record.Party) error {
	return file.Append(func(current *os.File) error { return appendTo(current, parties) })
}

func appendTo(file *os.File, parties []record.Party) error {
	var lines bytes.Buffer
	if torn, err := inspect(file); err != nil {
		return err
	} else if torn && len(parties) > 0 {
		lines.WriteByte('\n')
	}
	for _, party := range parties {
		if err := text.WriteJSON(&lines, line{Format, party}); err != nil {
			return err
		}
	}
	// In one write, so that another program's lines cannot come in between.
	if _, err := lines.WriteTo(file); err != nil {
		return err
	}
	return file.Sync()
}

// inspect refuses a file that holds something else, and reports whether the last
// line lacks its end.
func inspect(file *os.File) (torn bool, err error) {
	info, err := file.Stat()
	switch {
	case err != nil:
		return false, err
	case !info.Mode().IsRegular():
		return false, fmt.Errorf("%s is not a regular file", file.Name())
	case info.Size() == 0:
		return false, nil
	}
	head, last := make([]byte, min(info.Size(), 64)), make([]byte, 1)
	if _, err := file.ReadAt(head, 0); err != nil {
		return false, err
	}
	if !historyStart.Match(head) {
		return false, fmt.Errorf("%s holds something other than a history in UTF-8: choose another name", file.Name())
	}
	if _, err := file.ReadAt(last, info.Size()-1); err != nil {
		return false, err
	}
	return last[0] != '\n', nil
}

// historyStart allows for first lines that were cut short, and for padding.
var historyStart = regexp.MustCompile(`^([` + padding + `]|\{"?f?o?r?m?a?t?"?\x00*(\n|$))*(\{"format":|$)`)

// A Writer appends to a history from a goroutine of its own, so that play never
// waits for the disk. When the file is renamed or removed, it starts a new one at
// the same path. It is safe for concurrent use.
type Writer struct {
	file  *appendfile.File
	queue *spool.Queue[record.Party]
}

// Open checks that the history at path can be appended to, given room on the disk.
// A party that cannot be written is reported to log, and the next is tried afresh.
func Open(path string, log zerolog.Logger) (*Writer, error) {
	file := appendfile.New(path, os.O_RDWR)
	if err := appendParties(file); appendfile.IsDiskFull(err) { // which must not keep anyone from playing
		log.Error().Err(err).Msg("no party goes into the history until the disk has room")
	} else if err != nil {
		file.Close()
		return nil, err
	}
	write := func(party record.Party) {
		if err := appendParties(file, party); err != nil {
			log.Error().Err(err).Msg("a party is missing from the history")
		}
	}
	return &Writer{file, spool.New(backlog, write, func(lost int) {
		log.Error().Int("parties", lost).Msg("parties are missing from the history, because the disk had stalled")
	})}, nil
}

// Add queues a party, which must not change afterwards. It never waits.
func (w *Writer) Add(party record.Party) { w.queue.Add(party) }

// Close writes what is queued. It gives up one second after ctx has ended.
func (w *Writer) Close(ctx context.Context) error {
	if w.queue.Close(ctx) != nil {
		return errors.New("the last parties are missing from the history, because the disk had stalled")
	}
	return w.file.Close()
}
