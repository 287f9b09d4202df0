package conform

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/wire"
)

const (
	// maxEvents limits the frames of one stream. The longest song has a quarter as many.
	maxEvents = 1 << 14
	// maxDumpLength is how many bytes of an undecodable frame a failure shows.
	maxDumpLength = 32
)

// An event is a message from the target.
type event struct {
	at      time.Time
	message wire.Message
}

// A stream holds the target's messages on one connection, or on all UDP ports.
type stream struct {
	f *fixture
	// cursor is the index of the first event that no expectation has consumed.
	cursor int

	// Guarded by f.mu.
	events   []event
	closedAt time.Time
}

// snapshot returns all events so far, and when the target closed the stream, if it has.
func (s *stream) snapshot() (events []event, closedAt time.Time) {
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	return s.events, s.closedAt
}

func (s *stream) isClosed() bool {
	_, closedAt := s.snapshot()
	return !closedAt.IsZero()
}

// receive decodes and appends one frame for the local address. It fails the case, and
// returns nil, for a frame that a cabinet would drop or misread.
func (s *stream) receive(encoded []byte, local netip.Addr, layout wire.Layout) wire.Message {
	f, at := s.f, time.Now()
	message, err := f.decode(encoded, layout)
	if err != nil {
		f.addTrace(f.Target, local,
			fmt.Sprintf("%d bytes: % x", len(encoded), encoded[:min(len(encoded), maxDumpLength)]))
		if !errors.Is(err, wire.ErrUnknownCommand) { // of which package check warns
			f.recordFailure("a frame that a cabinet reads, in the suite's framing and versions", err.Error(), false)
		}
		return nil
	}
	f.addTrace(f.Target, local, text.Describe(message))
	f.mu.Lock()
	s.events = append(s.events, event{at, message})
	eventCount := len(s.events)
	f.mu.Unlock()
	if eventCount > maxEvents {
		f.recordFailure(fmt.Sprintf("at most %d frames in one case", maxEvents), "more", false)
	}
	f.changed.Notify()
	return message
}

func (f *fixture) decode(encoded []byte, layout wire.Layout) (wire.Message, error) {
	frame, err := f.codec().Framing.Open(nil, encoded)
	f.mu.Lock()
	isFirstFrame := f.Codec.Versions == wire.Versions{}
	if isFirstFrame {
		f.Codec.Versions = frame.Versions
	}
	versions := f.Codec.Versions
	f.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if frame.Versions != versions && frame.Command != wire.CmdAdvocateDelivery {
		return nil, fmt.Errorf("%v has versions %v, expected %v", frame.Command, frame.Versions, versions)
	}
	message, err := frame.Decode(layout)
	if isFirstFrame && errors.Is(err, wire.ErrUnknownCommand) { // which is how ciphertext reads as a plain frame
		return nil, fmt.Errorf("the first frame has the unknown %v, so it may be encrypted", frame.Command)
	}
	if err != nil {
		return nil, err
	}
	deviations := slices.Collect(frame.Deviations())
	for _, deviation := range deviations {
		if deviation.Kind == wire.MissingMember { // a cabinet would read the default value
			return nil, fmt.Errorf("%v: %v", frame.Command, deviation)
		}
	}
	canonical, _ := wire.AppendBody(nil, message) // which has been validated
	isJSON := frame.Command.Schema().Encoding == wire.EncodingJSON
	if isJSON && len(deviations) == 0 && !bytes.Equal(canonical, bytes.TrimRight(frame.Body, "\x00")) {
		f.warn("%v differs from a cabinet's JSON in spacing, escapes or the order of members", frame.Command)
	}
	return message, nil
}

// A matcher selects messages.
type matcher func(wire.Message) bool

func matchCommand(commands ...wire.Command) matcher {
	return func(m wire.Message) bool { return slices.Contains(commands, m.Command()) }
}

func matchMessage[M wire.Message](accept func(M) bool) matcher {
	return func(message wire.Message) bool {
		m, ok := message.(M)
		return ok && accept(m)
	}
}

// find returns the index of the first matching event at or after start, or -1.
func (s *stream) find(start int, match matcher) int {
	events, _ := s.snapshot()
	for i := start; i < len(events); i++ {
		if match(events[i].message) {
			return i
		}
	}
	return -1
}

// filter returns all matching events, consumed or not.
func (s *stream) filter(match matcher) []event {
	events, _ := s.snapshot()
	return slices.DeleteFunc(slices.Clone(events), func(e event) bool { return !match(e.message) })
}

// findLatest returns the last consumed message of type M, or nil.
func findLatest[M wire.Message](s *stream) (latest M) {
	events, _ := s.snapshot()
	for _, e := range slices.Backward(events[:s.cursor]) {
		if m, ok := e.message.(M); ok {
			return m
		}
	}
	return latest
}

// discard consumes every event so far.
func (s *stream) discard() {
	events, _ := s.snapshot()
	s.cursor = len(events)
}

// peek waits for a matching event that is not yet consumed, and returns its index.
func (s *stream) peek(expected string, timeout time.Duration, match matcher) int {
	f := s.f
	isFound := func() bool { return s.find(s.cursor, match) >= 0 }
	for f.waitUntil(timeout, func() bool { return isFound() || s.isClosed() || f.hasTargetExited() }) {
		if f.hasTargetExited() {
			f.waitUntil(exitGracePeriod, isFound)
		}
		switch {
		case isFound():
			return s.find(s.cursor, match)
		case s.isClosed():
			f.fail(expected, "the connection was closed")
		}
		f.requireRunning(expected)
	}
	f.fail(expected, "none within %v", timeout.Round(time.Second))
	return -1
}

// await consumes the events up to the next matching one, and returns that.
func (s *stream) await(expected string, timeout time.Duration, match matcher) event {
	s.cursor = s.peek(expected, timeout, match) + 1
	events, _ := s.snapshot()
	return events[s.cursor-1]
}

// awaitMessage is await for the next message of type M.
func awaitMessage[M wire.Message](s *stream, timeout time.Duration) M {
	var m M
	return s.await(m.Command().String(), timeout, matchCommand(m.Command())).message.(M)
}

// forbid fails the case if a matching event is unconsumed, or arrives within duration.
func (s *stream) forbid(expected string, duration time.Duration, match matcher) {
	if s.f.waitUntil(duration, func() bool { return s.find(s.cursor, match) >= 0 }) {
		events, _ := s.snapshot()
		s.f.fail(expected, "%s", text.Describe(events[s.find(s.cursor, match)].message))
	}
}

// awaitClose returns when the target closed the connection.
func (s *stream) awaitClose(expected string, timeout time.Duration) time.Time {
	if !s.f.waitUntil(timeout, s.isClosed) {
		s.f.fail(expected, "the connection is still open")
	}
	_, closedAt := s.snapshot()
	return closedAt
}
