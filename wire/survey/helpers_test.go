package survey

import (
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
)

var (
	ourKey   = wire.Encrypted(wire.NewKey([16]byte{1}, [16]byte{2}))
	otherKey = wire.Encrypted(wire.NewKey([16]byte{3}, [16]byte{4}))
	current  = wire.Versions{ROM: 1_055_000, Data: 1_055_003}
	updated  = wire.Versions{ROM: 1_055_000, Data: 1_055_004}
	epoch    = time.Date(2025, 1, 1, 20, 0, 0, 0, time.UTC)
)

func host(n byte) netip.Addr { return netip.AddrFrom4([4]byte{192, 168, 172, n}) }

// A model is a cab as far as its broadcasts go.
type model struct {
	source, announced           netip.Addr
	sender                      uint16
	codec                       wire.Codec
	delivery, setting, recruits bool
	group                       wire.Group
	eventMode                   bool
	from, until                 int // seconds; until 0 is for ever
}

func parent() model {
	m := child(11)
	m.delivery, m.setting = true, true
	return m
}

func child(n byte) model {
	return model{source: host(n), announced: host(n), sender: 50000,
		codec: wire.Codec{Framing: ourKey, Versions: current}, recruits: true}
}

func (m model) with(change func(*model)) model {
	change(&m)
	return m
}

func (m model) recruit() wire.RecruitInfo {
	return wire.RecruitInfo{
		Mecha: wire.MechaInfo{Joined: true, Addr: m.announced, Music: 834,
			Seats: [2]wire.Seat{{Entry: true, UserID: 10420007, Name: "ＡＢＣ"}}},
		Music: 834, Group: m.group, EventMode: m.eventMode, JoinNumber: 1,
	}
}

func (m model) seal(message wire.Message) []byte {
	sealed, err := m.codec.Append(nil, message)
	if err != nil {
		panic(err)
	}
	return sealed
}

// says returns what the cab broadcasts in one second of its life.
func (m model) says(second int) (messages []wire.Message) {
	if second < m.from || m.until > 0 && second >= m.until {
		return nil
	}
	if second -= m.from; m.delivery && second%2 == 0 {
		messages = append(messages, &wire.AdvocateDelivery{Addr: m.announced})
	}
	if m.setting && second%3 == 0 {
		messages = append(messages, &wire.SettingHostAddress{Addr: m.announced, Group: m.group})
	}
	if m.recruits && second%5 == 0 {
		messages = append(messages, &wire.StartRecruit{RecruitInfo: m.recruit()})
	}
	return messages
}

func (m model) packet(at time.Time, message wire.Message) *lan.Packet {
	return &lan.Packet{
		Data: m.seal(message), At: at,
		From: netip.AddrPortFrom(m.source, m.sender), To: netip.AddrPortFrom(host(255), message.Command().UDPPort()),
	}
}

// surveyOf listens to models for some seconds, and returns the end too.
func surveyOf(framing wire.Framing, seconds int, models ...model) (*Survey, time.Time) {
	s := New(framing, epoch)
	for second := range seconds {
		for i, m := range models {
			for _, message := range m.says(second) {
				s.Hear(m.packet(epoch.Add(time.Duration(second)*time.Second+time.Duration(i)*time.Millisecond),
					message))
			}
		}
	}
	return s, epoch.Add(time.Duration(seconds) * time.Second)
}

func kindsOf(findings []*diag.Diagnostic) (kinds []diag.Kind) {
	for _, f := range findings {
		kinds = append(kinds, f.Kind)
	}
	return kinds
}
