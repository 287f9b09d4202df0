package decode

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/partylink/record"
)

// newSession returns a finished party between two addresses of one LAN.
func newSession(lan, host, guest string, began time.Duration) *Party {
	p := &Party{LAN: lan, Host: netip.MustParseAddr(host), Guest: netip.MustParseAddr(guest)}
	p.Began, p.Music, p.Outcome, p.Final = time.Unix(1e9, 0).Add(began), 834, record.Finished, true
	p.Ended = p.Began.Add(time.Minute)
	for _, addr := range []netip.Addr{p.Host, p.Guest} {
		p.Members = append(p.Members, record.Member{Addr: addr, Players: []record.Player{{Name: "GUEST"}}})
	}
	return p
}

func mergeSessions(sessions ...*Party) (records []record.Party) {
	merger := Merger{Emit: func(p record.Party) { records = append(records, p) }}
	for _, session := range sessions {
		merger.Add(session)
	}
	merger.Flush()
	return records
}

func TestMergerJoinsOnlyBridgedSessions(t *testing.T) {
	for name, tc := range map[string]struct {
		change      func(hostSide *Party)
		recordCount int
	}{
		"two LANs":     {func(*Party) {}, 1},
		"one LAN":      {func(p *Party) { p.LAN = "eth1" }, 1},
		"gateway":      {func(p *Party) { p.Relayed = true }, 1},
		"no result":    {func(p *Party) { p.Final, p.Outcome = false, record.Left }, 1},
		"other song":   {func(p *Party) { p.Music++ }, 2},
		"other score":  {func(p *Party) { p.Members[1].Players[0].Achievement++ }, 2},
		"other player": {func(p *Party) { p.Final, p.Members[1].Players[0].Name = false, "BOB" }, 2},
		"later":        {func(p *Party) { p.Began = p.Began.Add(time.Minute) }, 2},
		"retry":        {func(p *Party) { p.LAN, p.Guest = "eth1", netip.MustParseAddr("10.2.0.12") }, 2},
	} {
		hostSide := newSession("eth0", "10.1.0.11", "10.1.0.50", time.Millisecond)
		tc.change(hostSide)
		records := mergeSessions(newSession("eth1", "10.2.0.50", "10.2.0.12", 0), hostSide)
		if len(records) != tc.recordCount || !records[0].Final {
			t.Errorf("%s: %+v, expected %d records", name, records, tc.recordCount)
		}
	}
}

func TestMergerLocatesCabsOnTheirOwnLANs(t *testing.T) {
	guestSide := newSession("eth1", "10.2.0.50", "10.2.0.12", 0)
	hostSide := newSession("eth0", "10.1.0.11", "10.1.0.50", time.Millisecond)
	for _, sessions := range [][]*Party{{guestSide, hostSide}, {hostSide, guestSide}} {
		members := mergeSessions(sessions...)[0].Members
		if members[0].Site != "eth0" || members[0].Addr != hostSide.Host ||
			members[1].Site != "eth1" || members[1].Addr != guestSide.Guest {
			t.Errorf("%+v", members)
		}
	}
}

func TestMergerKeepsEveryPartyOfLongCapture(t *testing.T) {
	var sessions []*Party
	for i := range 3 * heldParties {
		began := time.Duration(i) * time.Minute
		sessions = append(sessions, newSession("eth1", "10.2.0.50", "10.2.0.12", began),
			newSession("eth0", "10.1.0.11", "10.1.0.50", began))
	}
	if count := len(mergeSessions(sessions...)); count != 3*heldParties {
		t.Errorf("%d records, expected %d", count, 3*heldParties)
	}
}

func TestPartyWithoutTimestampsHasNoTimes(t *testing.T) {
	packets := each(vector(), func(c captured) []captured {
		c.Timestamp = time.Unix(0, 0)
		return []captured{c}
	})
	for name, input := range map[string][]byte{
		"relay text": []byte(strings.Join(relayedLines(), "")), "zero timestamps": ethernet(packets),
	} {
		party := decode(t, input, withKey).parties[0]
		if !party.Began.IsZero() || !party.Started.IsZero() || !party.Ended.IsZero() {
			t.Errorf("%s: %+v", name, party)
		}
	}
}
