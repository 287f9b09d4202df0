package relay

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"

	"golang.org/x/time/rate"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
)

// Config says how an end speaks to its cab.
type Config struct {
	Codec wire.Codec
	// Pseudonym, if set, replaces the user ids that the cab is sent.
	Pseudonym func(wire.UserID) wire.UserID
	// LinkPseudonym, if set, replaces the user ids that the cab of a [Host] sends.
	// A [Guest] takes it from its [FarHost].
	LinkPseudonym func(wire.UserID) wire.UserID
	// OneSong ends a session in which the far cab names another song, which ours
	// may lack.
	OneSong bool
	// Stranger says that the far cab could be anyone, so its versions prove nothing.
	Stranger bool
	// AcrossLink says that the guest of a [Host] is at another site.
	AcrossLink bool
	// OnStart is told how far apart the two cabs began a song across a link.
	OnStart   func(skew time.Duration)
	Surprises *Surprises
	Drops     *drops.Counter
}

// A handler is what differs between the two ends. An error ends the session.
type handler interface {
	fromCab(wire.Frame, wire.Reading) error
	fromFar(wire.Frame, wire.Reading) error
	// goodbye tells the cab that the party is over, unless it knows: a cabinet
	// does not notice a closed connection.
	goodbye()
}

// An end is the part that [Guest] and [Host] share.
type end struct {
	*inbox
	tracker
	config Config
	far    Peer
	role   record.Role // of the local cab
	// remoteCause is what the other endpoint closed the session with.
	remoteCause record.Cause
	// answer is for a guest that is still waiting when the session ends.
	answer wire.JoinResultID
	start  start
	// onDeadline is called at the deadline, of which an end has one at a time.
	deadline   time.Time
	onDeadline func() error

	cab           *transport.Session
	feed          <-chan transport.Received
	allowance     *rate.Limiter // of frames from the cab
	out           outbox
	toCab, toLink wire.Edit
}

func (e *end) init(role record.Role, config Config, far Peer) {
	e.role = role
	e.inbox, e.config, e.far, e.answer = newInbox(), config, far, wire.JoinNoRecruit
	e.allowance, e.out = rate.NewLimiter(MaxRate, MaxRate), newOutbox()
	e.toCab = wire.Edit{Addrs: []netip.Addr{guestAlias, hostAlias}, UserID: config.Pseudonym, From: wire.LayoutNew}
}

func (e *end) attach(conn net.Conn) {
	e.cab = transport.StartSession(conn, transport.SessionConfig{
		Codec: e.config.Codec, Raw: true, Drops: e.config.Drops,
	})
	e.feed = e.cab.Feed()
}

func (e *end) run(ctx context.Context, h handler) {
	err := e.carry(ctx, h)
	switch {
	case ctx.Err() != nil, isOrdinary(err):
	case e.cab == nil:
		e.config.Drops.Add(netip.Addr{}, err)
	case err != e.cab.Err(): // the session counts its own faults
		e.config.Drops.Add(e.cab.Peer(), err)
	}
	outcome, cause := e.classifyEnd(ctx, err)
	if e.Over() {
		cause = record.Cause{} // the other endpoint has the same frames
	}
	e.cut(outcome, cause)
	e.far.Close(e.answer, cause)
	e.Close(e.answer, cause)
	if e.cab != nil {
		e.out.holdUntil(time.Time{})
		e.out.flush(time.Now(), e.cab.SendFrame) // the goodbye counts on these
		h.goodbye()
		e.cab.Close()
		e.cab.Wait()
	}
}

func (e *end) carry(ctx context.Context, h handler) (err error) {
	timer := task.NewTimer()
	defer timer.Stop()
	for closed := false; err == nil; {
		now, due := time.Now(), e.deadline
		if closed {
			due = time.Time{}
			e.out.holdUntil(time.Time{})
		} else if task.Expired(due, now) {
			e.cancelAfter()
			err = e.onDeadline()
			continue
		}
		if e.cab != nil {
			due = task.Earliest(due, e.out.flush(now, e.cab.SendFrame))
		}
		if closed && due.IsZero() {
			return errRemoteClosed
		}
		timer.Set(due)
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-timer.C():
		case <-e.wake:
			closed, err = e.readInbox(h)
		case received, open := <-e.feed:
			switch {
			case !open:
				return e.cab.Err()
			case !e.allowance.AllowN(received.At, 1):
				return ErrFlood
			}
			var reading wire.Reading
			if reading, err = e.config.Surprises.Inspect(received.Frame, e.toLink.From); err == nil {
				err = h.fromCab(received.Frame, reading)
			}
		}
	}
	return err
}

func (e *end) readInbox(h handler) (closed bool, err error) {
	batch := e.collect()
	if batch.flooded {
		return true, remoteFrameError{ErrFlood}
	}
	if batch.closed {
		e.remoteCause = batch.cause
		if e.cab == nil {
			return true, nil // no connection is opened for a guest that has left
		}
		if batch.answer != wire.JoinNone && batch.answer != wire.JoinSuccess {
			e.answer = batch.answer
		}
	}
	e.start.far = batch.times
	e.reportSkew()
	for _, f := range batch.frames {
		reading, err := e.config.Surprises.Inspect(f, wire.LayoutNew)
		if err != nil {
			return true, remoteFrameError{err}
		}
		if err := h.fromFar(f, reading); err != nil {
			return true, remoteFrameError{err}
		}
	}
	return batch.closed, nil
}

// after replaces the deadline. An error from expire ends the session.
func (e *end) after(d time.Duration, expire func() error) {
	e.deadline, e.onDeadline = time.Now().Add(d), expire
}

func (e *end) cancelAfter() { e.deadline = time.Time{} }

// tell sends m at once, in versions that the session may not have started with.
func (e *end) tell(m wire.Message) {
	if f, err := wire.NewFrame(e.config.Codec.Versions, m); err == nil {
		e.cab.SendFrame(f)
	}
}

// deliver translates a frame for the cab and queues it.
func (e *end) deliver(f wire.Frame, interim bool) error {
	f, err := e.toCab.Apply(f)
	if err != nil {
		return err
	}
	f.Versions = e.config.Codec.Versions
	return e.out.add(f, interim)
}

// forward translates a frame from the cab and passes it on.
func (e *end) forward(f wire.Frame) error {
	f, err := e.toLink.Apply(f)
	if err == nil {
		e.far.Send(f)
	}
	return err
}

// skip leaves out a command that does not travel this way, as a cabinet would.
func (e *end) skip(command wire.Command) error {
	e.config.Drops.Add(netip.Addr{}, fmt.Errorf("%w: %v", errDirection, command))
	return nil
}

// checkChart keeps a far cab from naming a song other than the one let in, and a
// stranger from making up a difficulty. Both go straight into the game's setup.
func (e *end) checkChart(far wire.MechaInfo, song int32) error {
	if e.config.OneSong && far.Joined && far.Music != 0 && far.Music != song {
		return fmt.Errorf("%w: %d", errOtherSong, far.Music)
	}
	for _, seat := range far.Seats {
		if d := seat.Difficulty; e.config.Stranger && (d < wire.DifficultyNone || d > wire.DifficultyReMaster) {
			return fmt.Errorf("%w: %d", errDifficulty, d)
		}
	}
	return nil
}

func sentByGuest(c wire.Command) bool { return isRelayed(c, wire.ToHost) }
func sentByHost(c wire.Command) bool  { return isRelayed(c, wire.ToGuest) }

// isRelayed reports whether a Party session carries c in the given direction. Unknown
// commands pass both ways, since a newer build may need them and an older one drops them.
func isRelayed(c wire.Command, direction wire.Direction) bool {
	schema := c.Schema()
	return !c.Known() || schema.Port == wire.PartyPort && schema.Direction == direction
}

// either maps one address to its own image, and all others to another.
func either(one, image, otherwise netip.Addr) func(netip.Addr) netip.Addr {
	return func(addr netip.Addr) netip.Addr {
		if addr == one {
			return image
		}
		return otherwise
	}
}
