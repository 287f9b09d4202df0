package cab_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/setting"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/survey"
)

func finds(c *cabtest.Cab, kind diag.Kind) bool {
	return slices.ContainsFunc(c.Snapshot().LAN.Findings, func(f *diag.Diagnostic) bool { return f.Kind == kind })
}

func TestAVersionFindingEndsWhenThatCabJoins(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		host, machine := lan.Host(cab.Config{SongLength: time.Minute}), lan.Node()
		older := wire.Versions{ROM: 1_055_000, Data: 1_055_001}
		outdated := machine.Cab(cab.Config{Setting: cab.SettingHost, Versions: older})
		if time.Sleep(10 * time.Second); !finds(host, survey.DataVersionsDiffer) {
			t.Fatal("the versions are not found to differ")
		}
		outdated.Stop()
		machine.Cab(cab.Config{Role: cab.Join}).AwaitState(wire.StatePlay)
		if finds(host, survey.DataVersionsDiffer) {
			t.Error("they are still said to ignore each other")
		}
	})
}

func TestAGuestThatOnlyJoinsIsHeard(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		host, guest := lan.Pair(time.Minute)
		if guest.AwaitState(wire.StatePlay); finds(host, survey.Silence) || len(host.Snapshot().LAN.Cabs) != 2 {
			t.Errorf("the host knows %+v", host.Snapshot().LAN)
		}
	})
}

func TestAJoinerNamesAHostInEventMode(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		eventMode := setting.Settings{EventMode: true}
		lan.Host(cab.Config{Settings: eventMode})
		joiner, idle := lan.Join(cab.Config{}), lan.Node().Cab(cab.Config{})
		time.Sleep(10 * time.Second)
		if !finds(joiner, survey.EventModesDiffer) || finds(idle, survey.EventModesDiffer) {
			t.Errorf("the joiner finds %+v", joiner.Snapshot().LAN.Findings)
		}
	})
}

func TestAHealthyStartAndSongLogNoFinding(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		var log test.Log
		host := lan.Host(cab.Config{StandIn: true, Children: firstNodes, SongLength: time.Minute, Log: log.Logger()})
		time.Sleep(6 * time.Second)
		lan.Join(cab.Config{Setting: cab.SettingChild, Delivery: cab.DeliveryClient, Log: log.Logger()})
		if host.AwaitResult(); strings.Contains(log.String(), `"finding"`) || strings.Contains(log.String(), `"warn"`) {
			t.Errorf("the log has:\n%s", &log)
		}
	})
}
