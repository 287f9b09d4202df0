package cab_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/partylink/fault"
	"github.com/partylinkd/partylinkd/partylink/music"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// recording returns config with the channel that gets its records.
func recording(config cab.Config) (cab.Config, <-chan record.Party) {
	parties := make(chan record.Party, 100)
	config.OnParty = func(p record.Party) { parties <- p }
	return config, parties
}

func TestARecordTellsPeopleFromBots(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		config, parties := recording(playing(2*time.Second, person{}))
		config.Catalog, config.Site = music.Catalog{cabtest.Music: "Title"}, "hall"
		host := lan.Host(config)
		events := host.Events(cab.PhaseChanged)
		guest := lan.Join(cab.Config{})
		if guest.AwaitState(wire.StatePlay); len(host.Snapshot().Parties) != 1 {
			t.Errorf("under way are %+v", host.Snapshot().Parties)
		}
		p := <-parties
		if p.Outcome != record.Finished || !p.Final || p.Title != "Title" || (<-events).Title != "Title" {
			t.Errorf("got %+v", p)
		}
		for member, player := range p.Players() {
			if !member.Virtual || member.Site != "hall" || player.Reports.Len() < 8 {
				t.Errorf("got %+v", member)
			}
		}
	})
}

func TestEveryNewBestIsTheNextRun(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		replay := new(cab.Replay)
		guest := lan.Join(cab.Config{Players: []cab.Player{replay}, OnParty: replay.Add})
		var got []wire.Achievement
		for _, score := range []expert{900_000, 800_000, 950_000, 700_000} {
			lan.Host(cab.Config{SongLength: time.Second, Songs: 1, Players: []cab.Player{score}})
			got = append(got, guest.AwaitResult().Players[1].Achievement)
		}
		if diff := cabtest.Diff([]wire.Achievement{900_000, 900_000, 950_000}, got[1:]); diff != "" {
			t.Error(diff)
		}
	})
}

func TestARecordSaysHowAPartyEnded(t *testing.T) {
	for name, test := range map[string]struct {
		hostFaults, guestFaults fault.Faults
		host, guest             record.Outcome // the host's is empty if it has no record
	}{
		"the guest walks away": {guestFaults: fault.Faults{LeaveAt: time.Second}, host: record.Left,
			guest: record.Left},
		"the host walks away": {hostFaults: fault.Faults{LeaveAt: time.Second}, host: record.Kicked,
			guest: record.Kicked},
		"no heartbeats": {guestFaults: fault.Faults{DropHeartbeats: true}, host: record.Broken,
			guest: record.Broken},
		"another song": {guestFaults: fault.Faults{WrongMusic: true}, guest: record.Refused},
	} {
		onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
			hostConfig, ofHost := recording(playing(time.Minute))
			guestConfig, ofGuest := recording(cab.Config{})
			lan.Host(hostConfig).SetFaults(test.hostFaults)
			lan.Join(guestConfig).SetFaults(test.guestFaults)
			if p := <-ofGuest; p.Outcome != test.guest || p.Reason == "" {
				t.Errorf("%s: the guest has %+v", name, p)
			}
			var p record.Party
			select {
			case p = <-ofHost:
			case <-time.After(time.Second):
			}
			if p.Outcome != test.host {
				t.Errorf("%s: the host has %+v", name, p)
			}
		})
	}
}

func TestEachGuestOfOneRecruitHasItsOwnRecord(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		config, parties := recording(playing(time.Second))
		lan.Host(config)
		first := lan.Join(cab.Config{})
		first.AwaitState(wire.StateJoined)
		first.Stop()
		second := lan.Join(cab.Config{})
		for _, want := range []struct {
			guest   *cabtest.Cab
			outcome record.Outcome
		}{{first, record.Left}, {second, record.Finished}} {
			if p := <-parties; p.Outcome != want.outcome || p.Members[1].Addr != want.guest.Node.Addr() {
				t.Errorf("got %+v; want %v", p, want.outcome)
			}
		}
	})
}

func TestASnapshotSaysWhyARecruitIsDeclined(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		var config cab.Config
		config.Settings.EventMode = true
		lan.Host(config)
		guest := lan.Join(cab.Config{})
		time.Sleep(5 * time.Second)
		if diff := cabtest.Diff([]string{"another event mode"}, guest.Snapshot().Declined); diff != "" {
			t.Error(diff)
		}
	})
}

func TestARelayedRecordHasNoAddresses(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		config, parties := recording(cab.Config{Relayed: true, Music: 1})
		lan.Host(config)
		lan.Join(cab.Config{}).SetFaults(fault.Faults{LeaveAt: time.Second})
		if p := <-parties; strings.Contains(fmt.Sprint(p), "192.168") ||
			p.Cause.Code != record.MemberLeft || p.Cause.Role != record.Guest {
			t.Errorf("got %+v", p)
		}
	})
}
