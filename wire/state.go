package wire

import (
	"fmt"
	"math"
	"net/netip"
	"time"
)

// ClientState reports a state that a client has entered.
type ClientState struct {
	State ClientStateID `json:"state"`
}

type clientStateJSON struct{ State int32 }

func (m *ClientState) validate() error { return clientStateIDNames.check("State", m.State) }

func (m *ClientState) appendBody(dst []byte) ([]byte, error) {
	return appendJSON(dst, &clientStateJSON{int32(m.State)})
}

func (m *ClientState) readBody(body []byte) error {
	var j clientStateJSON
	err := readJSON(body, &j)
	m.State = ClientStateID(j.State)
	return err
}

// StartClientState orders a client into a state.
type StartClientState struct {
	State ClientStateID `json:"state"`
}

type startStateJSON struct{ ClientStateID int32 }

func (m *StartClientState) validate() error {
	return clientStateIDNames.check("ClientStateID", m.State)
}

func (m *StartClientState) appendBody(dst []byte) ([]byte, error) {
	return appendJSON(dst, &startStateJSON{int32(m.State)})
}

func (m *StartClientState) readBody(body []byte) error {
	var j startStateJSON
	err := readJSON(body, &j)
	m.State = ClientStateID(j.ClientStateID)
	return err
}

// PartyMemberState gives each member's state, in the order of
// [PartyMemberInfo]. An unused slot has [StateFirst].
type PartyMemberState struct {
	States [MaxMembers]ClientStateID `json:"states"`
}

type memberStateJSON struct{ StateList []int32 }

func (m *PartyMemberState) validate() error {
	return first(clientStateIDNames.check("StateList", m.States[0]), clientStateIDNames.check("StateList", m.States[1]))
}

func (m *PartyMemberState) appendBody(dst []byte) ([]byte, error) {
	return appendJSON(dst, &memberStateJSON{[]int32{int32(m.States[0]), int32(m.States[1])}})
}

func (m *PartyMemberState) readBody(body []byte) error {
	j := memberStateJSON{make([]int32, MaxMembers)}
	if err := readJSON(body, &j); err != nil {
		return err
	}
	if len(j.StateList) < MaxMembers {
		return fmt.Errorf("%w: StateList is too short", ErrMalformed)
	}
	m.States = [...]ClientStateID{ClientStateID(j.StateList[0]), ClientStateID(j.StateList[1])}
	for _, further := range j.StateList[MaxMembers:] {
		if err := clientStateIDNames.check("StateList", ClientStateID(further)); err != nil {
			return err
		}
	}
	return nil
}

// RequestMeasure asks a client to answer at once, to time its round trip.
type RequestMeasure struct{ empty }

// ResponseMeasure answers [RequestMeasure].
type ResponseMeasure struct{ empty }

// RoundTrips lets several cabs act at the same moment. Both durations go on the
// wire as whole microseconds.
type RoundTrips struct {
	Longest time.Duration `json:"longest_ns"` // of all the cabs
	Own     time.Duration `json:"own_ns"`     // of the receiver
}

// Wait returns how long after receipt the receiver should act.
func (r RoundTrips) Wait() time.Duration { return (r.Longest - r.Own) / 2 }

func roundTripsOf(longest, own int32) RoundTrips {
	return RoundTrips{time.Duration(longest) * time.Microsecond, time.Duration(own) * time.Microsecond}
}

func (r RoundTrips) micros() (longest, own int32) {
	return int32(r.Longest.Microseconds()), int32(r.Own.Microseconds())
}

func (r RoundTrips) check() error {
	return first(
		within("the longest round trip in µs", r.Longest.Microseconds(), 0, math.MaxInt32),
		within("the own round trip in µs", r.Own.Microseconds(), 0, r.Longest.Microseconds()),
	)
}

// StartPlay orders a client into [StateSync], and says when to start the song.
type StartPlay struct{ RoundTrips }

type startPlayJSON struct{ MaxMeasure, MyMeasure int32 }

func (m *StartPlay) validate() error { return m.check() }

func (m *StartPlay) appendBody(dst []byte) ([]byte, error) {
	longest, own := m.micros()
	return appendJSON(dst, &startPlayJSON{longest, own})
}

func (m *StartPlay) readBody(body []byte) error {
	var j startPlayJSON
	err := readJSON(body, &j)
	m.RoundTrips = roundTripsOf(j.MaxMeasure, j.MyMeasure)
	return err
}

// FinishNews tells the host that a client has shown the screen after the song.
type FinishNews struct {
	Addr        netip.Addr `json:"address"`
	Valid       [2]bool    `json:"valid"`
	GaugeClears [2]bool    `json:"gauge_clears"`
	GaugeStocks [2]int32   `json:"gauge_stocks"`
}

type finishNewsJSON struct {
	IPAddress      uint32 `json:"IpAddress" wire:"address"`
	IsValids       [2]bool
	GaugeClears    [2]bool
	GaugeStockNums [2]int32
}

func (m *FinishNews) validate() error { return checkAddr(m.Addr) }

func (m *FinishNews) appendBody(dst []byte) ([]byte, error) {
	return appendJSON(dst, &finishNewsJSON{AddrToUint32(m.Addr), m.Valid, m.GaugeClears, m.GaugeStocks})
}

func (m *FinishNews) readBody(body []byte) error {
	var j finishNewsJSON
	err := readJSON(body, &j)
	*m = FinishNews{AddrFromUint32(j.IPAddress), j.IsValids, j.GaugeClears, j.GaugeStockNums}
	return err
}
