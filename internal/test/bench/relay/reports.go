//go:build linux

package relay

import (
	"encoding/base64"
	"math"
	"sync"
	"time"

	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
)

// maxLineLength is that of a line with a PartyPlayInfo. One with a ClientPlayInfo has 152 bytes.
const maxLineLength = 344

var codec = wire.Codec{Framing: wire.Plain()}

func (p *player) mecha() wire.MechaInfo {
	seat := wire.Seat{Entry: true, UserID: wire.UserID(p.keychip.Address()), Name: "ＰＬＡＹＥＲ"}
	return wire.MechaInfo{Joined: true, Addr: p.keychip.Address().IP(), Music: 11692, Seats: [2]wire.Seat{seat, seat}}
}

// messages is memory for one report. The load makes no garbage, whose collection
// would take cores from the forwarder.
type messages struct {
	report  wire.ClientPlayInfo
	merged  wire.PartyPlayInfo
	scratch [2 * maxLineLength]byte
}

var messagePool = sync.Pool{New: func() any { return new(messages) }}

func (p *player) appendLine(dst, scratch []byte, m wire.Message) []byte {
	sealed, _ := codec.Append(scratch, m) // the load's own are valid
	line := p.route
	line.Command = wlproto.CmdSend
	return append(base64.StdEncoding.AppendEncode(line.AppendHead(dst), sealed), '\n')
}

// appendReport appends the line of what p sends in a song: a guest its
// ClientPlayInfo, and a host the PartyPlayInfo. Two counts carry a time stamp.
func (p *player) appendReport(dst []byte, stamp time.Duration) []byte {
	m := messagePool.Get().(*messages)
	defer messagePool.Put(m)
	score := wire.Score{Combo: int32(stamp >> 31), MissCount: int32(stamp & math.MaxInt32)}
	if p.reports++; p.hosts {
		m.merged.History[0].Packet, m.merged.Members[0].Seats[0].Score = p.reports, score
		return p.appendLine(dst, m.scratch[:0], &m.merged)
	}
	m.report.Count, m.report.Seats[0].Score = p.reports, score
	return p.appendLine(dst, m.scratch[:0], &m.report)
}

// sendStamped sends a report with the time in it. Only one goroutine may call it.
func (p *player) sendStamped() {
	f := p.forwarder
	f.line = p.appendReport(f.line[:0], time.Since(f.epoch))
	p.write(f.line)
	f.sent++
}

func stampOf(text []byte) (stamp time.Duration, ok bool) {
	m := messagePool.Get().(*messages)
	defer messagePool.Put(m)
	line, _ := wlproto.ParseLine(text)
	frame, err := line.Frame(m.scratch[:0])
	var score *wire.Score
	switch {
	case err != nil:
		return 0, false
	case frame.Command == wire.CmdClientPlayInfo:
		err, score = frame.DecodeInto(&m.report), &m.report.Seats[0].Score
	default:
		err, score = frame.DecodeInto(&m.merged), &m.merged.Members[0].Seats[0].Score
	}
	return time.Duration(score.Combo)<<31 | time.Duration(score.MissCount), err == nil
}
