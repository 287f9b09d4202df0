package cab

import (
	"cmp"
	"errors"
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// track keeps the record of a party up to date. A host's party goes on when its
// guest leaves before the song, and the next guest gets a new record.
func (c *Cab) track(p *partylink.Party) {
	if _, ok := p.Partner(); !ok {
		c.endRecord(record.Left, record.Cause{Code: record.MemberLeft, Role: record.Guest})
		return
	}
	c.mu.Lock()
	if c.tracker == nil {
		c.tracker, c.seated = &record.Tracker{SkipReports: c.config.OnParty == nil}, false
	}
	isStart := !c.seated && p.Members[0].Joined && p.Members[1].Joined
	c.seated = c.seated || isStart
	c.tracker.Observe(time.Now(), p.Members, p.States, &p.Scores)
	c.mu.Unlock()
	if isStart && c.config.OnPartyStart != nil {
		c.config.OnPartyStart(c.parties()[0])
	}
}

// endRecord hands the record to OnParty, if there is one of either.
func (c *Cab) endRecord(outcome record.Outcome, cause record.Cause) {
	c.mu.Lock()
	tracker, own := c.tracker, c.status.Addr
	c.tracker = nil
	c.mu.Unlock()
	if tracker != nil && c.config.OnParty != nil {
		tracker.End(time.Now(), outcome, cause)
		c.config.OnParty(c.recordOf(tracker, own))
	}
}

func (c *Cab) parties() []record.Party {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tracker == nil {
		return nil
	}
	return []record.Party{c.recordOf(c.tracker, c.status.Addr)}
}

func (c *Cab) recordOf(tracker *record.Tracker, own netip.Addr) record.Party {
	party := tracker.Party()
	party.Title = c.config.Catalog.Title(party.Music)
	for i := range party.Members {
		member := &party.Members[i]
		member.Site, member.Virtual = c.config.Site, member.Virtual || member.Addr == own
	}
	if c.config.Relayed { // an address there is made from a keychip
		for i := range party.Members {
			party.Members[i].Addr = netip.Addr{}
		}
	}
	return party
}

// classifyEnd returns the outcome and the cause for the results of [partylink.Client.Run].
func (c *Cab) classifyEnd(party *partylink.Party, err error) (record.Outcome, record.Cause) {
	if err == nil {
		return record.Finished, record.Cause{}
	}
	local := record.Guest
	if c.config.Role == Host {
		local = record.Host
	}
	outcome, cause := classifyError(party, err, local)
	state := party.State
	if cause.Role == local.Partner() {
		state = party.States[cause.Role.Index()]
	}
	cause.State = cmp.Or(cause.State, state)
	if cause.Role != "" {
		cause.Player = record.PlayerName(party.Members[cause.Role.Index()])
	}
	return outcome, cause
}

// classifyError classifies err for the member in the role local.
func classifyError(party *partylink.Party, err error, local record.Role) (record.Outcome, record.Cause) {
	if refused, ok := errors.AsType[*partylink.RefusedError](err); ok {
		return record.Refused, record.Cause{Code: record.JoinRejected, Role: record.Host, Detail: refused.Result.String()}
	}
	if stuck, ok := errors.AsType[*partylink.StuckError](err); ok {
		cause := record.Cause{Code: record.Stuck, Role: local.Partner(), State: stuck.State, Seconds: stuck.For.Seconds()}
		if stuck.Cab == party.Addr {
			cause.Role = local
		}
		return record.Broken, cause
	}
	_, isKick := errors.AsType[*partylink.KickedError](err)
	_, isOutOfOrder := errors.AsType[*partylink.OrderError](err)
	_, hasCause := errors.AsType[record.Cause](err)
	lost, isLost := errors.AsType[*partylink.LostError](err)
	switch {
	case isKick, errors.Is(err, partylink.ErrCanceled), errors.Is(err, partylink.ErrNoGuest):
		return record.Kicked, record.Cause{Code: record.HostKicked, Role: record.Host}
	case err == errEventModeChanged:
		return record.Left, record.Cause{Code: record.MemberLeft, Role: local, Detail: "event_mode_changed"}
	case err == ErrLeft && local == record.Host:
		return record.Kicked, record.Cause{Code: record.HostKicked, Role: local}
	case err == ErrLeft, errors.Is(err, partylink.ErrGuestLeft):
		return record.Left, record.Cause{Code: record.MemberLeft, Role: record.Guest}
	case err == ErrStopped, errors.Is(err, partylink.ErrStopped):
		return record.Unfinished, record.Cause{Code: record.CabStopped, Role: local}
	case isOutOfOrder:
		return record.Broken, record.Cause{Code: record.ProtocolError, Role: local.Partner(), Detail: "state_out_of_order"}
	case isLost && lost.State == wire.StateConnect && !hasCause:
		return record.NeverJoined, record.Cause{Code: record.Unreachable, Role: record.Host}
	case isLost && lost.State < wire.StateJoined:
		return record.NeverJoined, record.SessionCause(err, local.Partner())
	}
	return record.Broken, record.SessionCause(err, local.Partner())
}
