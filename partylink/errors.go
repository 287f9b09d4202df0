package partylink

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
)

// Why a [Host] cannot do what it is asked, or ended a party.
var (
	ErrBusy     = errors.New("the host already has a party")
	ErrStopped  = errors.New("the host has stopped")
	ErrCanceled = errors.New("the host canceled the party")
	ErrNoGuest  = errors.New("the host started with no guest")
)

// Why a session was lost: the Err of a [LostError]. That may also be an
// [*OrderError], a [wire.Fault] or an error of the network.
const (
	ErrPeerClosed = transport.ErrPeerClosed // the other cab closed the connection
	ErrSilent     = transport.ErrSilent     // it sent no heartbeat for 6 s
	ErrSlowPeer   = transport.ErrSlowPeer   // it stopped reading

	ErrGuestLeft      drops.Reason = "left_the_party"
	ErrTooManyReports drops.Reason = "report_limit" // it ran minutes ahead of the other cab
)

// A RefusedError is a host's refusal of a join.
type RefusedError struct{ Result wire.JoinResultID }

func (e *RefusedError) Error() string { return "the host refused the join: " + e.Result.String() }

// A KickedError reports that the host threw the client out.
type KickedError struct {
	By    wire.KickBy
	State wire.ClientStateID // of the client
}

func (e *KickedError) Error() string {
	if e.By == wire.KickByNone {
		return fmt.Sprintf("kicked by the host in %v", e.State)
	}
	return fmt.Sprintf("kicked by the host in %v (%v)", e.State, e.By)
}

// A StuckError names the cab that a party waited for in vain.
type StuckError struct {
	Cab   netip.Addr
	State wire.ClientStateID
	For   time.Duration
}

func (e *StuckError) Error() string {
	return fmt.Sprintf("%v was stuck in %v for %v", e.Cab, e.State, e.For)
}

// A LostError reports that the session with a cab ended.
type LostError struct {
	Cab netip.Addr
	// State is the client's last, whichever end of the session Cab is.
	State wire.ClientStateID
	Err   error
}

func (e *LostError) Error() string { return fmt.Sprintf("lost %v in %v: %v", e.Cab, e.State, e.Err) }
func (e *LostError) Unwrap() error { return e.Err }

// An OrderError is a change of state out of turn, which would hang a cabinet.
type OrderError struct {
	From, To wire.ClientStateID
	By       Mover
}

func (e *OrderError) Error() string {
	if e.By == ByHost {
		return fmt.Sprintf("the host ordered %v during %v", e.To, e.From)
	}
	return fmt.Sprintf("the client went from %v to %v out of turn", e.From, e.To)
}
