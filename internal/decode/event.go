package decode

import (
	"fmt"
	"net/netip"
	"strconv"
	"time"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// A Transport is what carried an [Event].
type Transport string

// The transports.
const (
	UDP   Transport = "udp"
	TCP   Transport = "tcp"
	Relay Transport = "relay" // WorldLink's
)

// An Event is one line of the timeline: a frame, or a note about a connection.
// What the input does not tell is zero.
type Event struct {
	At        time.Time      `json:"time,omitzero"`
	Elapsed   time.Duration  `json:"elapsed_ns"`       // since the first packet
	Packet    int64          `json:"packet,omitempty"` // its number, or that of its relay line
	LAN       string         `json:"lan,omitempty"`
	Transport Transport      `json:"transport,omitempty"`
	From      netip.AddrPort `json:"from,omitzero"`
	To        netip.AddrPort `json:"to,omitzero"`
	Note      string         `json:"note,omitempty"`

	Size     int            `json:"size,omitempty"`
	Framing  survey.Framing `json:"framing,omitempty"`
	Versions wire.Versions  `json:"versions,omitzero"`
	Command  wire.Command   `json:"command,omitempty"`
	Message  wire.Message   `json:"message,omitempty"`
	Title    string         `json:"title,omitempty"` // of the message's song
	// Guess is what the port and the size of a sealed frame suggest.
	Guess string `json:"guess,omitempty"`
	Error string `json:"error,omitempty"`
	// Body shows a refused frame, as [check.Redactor] writes it.
	Body string `json:"body,omitempty"`

	own bool // the program that made the recording sent it
	// These are as in [check.Frame].
	fragmented, unacknowledged bool
}

func (e *Event) frame(f wire.Frame) check.Frame {
	return check.Frame{
		Frame: f, At: e.At, From: e.From.Addr(), Number: e.Packet,
		Fragmented: e.fragmented, Unacknowledged: e.unacknowledged,
	}
}

// Text says what happened, safely for a terminal and without user ids.
func (e *Event) Text() string {
	switch {
	case e.Note != "":
		return "(" + e.Note + ")"
	case e.Body != "":
		return fmt.Sprintf("%d bytes refused: %s: %s", e.Size, text.Clean(e.Error), e.Body)
	case e.Error != "":
		return fmt.Sprintf("%d bytes refused: %s", e.Size, text.Clean(e.Error))
	case e.Message != nil:
		return text.DescribeTitled(e.Message, e.Title)
	}
	text := strconv.Itoa(e.Size) + " bytes, encrypted"
	if e.Framing == survey.OtherKey {
		text += " under another key"
	}
	if e.Guess != "" {
		text += ": probably " + e.Guess
	}
	return text
}

// UserIDs returns the ids of the players that the message names, in decimal.
func (e *Event) UserIDs() []string {
	var ids []string
	for _, cab := range check.Mechas(e.Message) {
		for _, seat := range cab.Seats {
			if seat.Entry {
				ids = append(ids, strconv.FormatInt(int64(seat.UserID), 10))
			}
		}
	}
	return ids
}
