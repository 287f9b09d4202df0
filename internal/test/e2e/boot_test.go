package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

const (
	bootOurs   = "192.168.172.50"
	bootTheirs = "192.168.172.11"

	bootStandIn = "--stand-in --child " + bootTheirs

	bootServesDelivery = "serving as the delivery server"
	bootServesSetting  = "serving as the setting host"
	bootYields         = "yielded: another machine is"
)

// A bootLAN has one machine for us and one for a cabinet.
type bootLAN struct {
	*testbed.Switch
	ours, theirs *testbed.Host
}

func newBootLAN(t *testing.T) bootLAN {
	t.Parallel()
	s := testbed.NewSwitch(t)
	return bootLAN{s, s.NewHost(bootOurs + "/24"), s.NewHost(bootTheirs + "/24")}
}

func bootCab(h *testbed.Host, args string) *testbed.Process {
	return h.Partylinkd(slices.Concat([]string{"cab", "--key-file", testbed.KeyFile()},
		strings.Fields("--lan eth0 --rom-version 1.55.00 --data-version 1.55.03 --role idle "+args))...)
}

func (l bootLAN) cabinet(args string) testbed.Refcab {
	return l.theirs.Refcab(append(strings.Fields(args), "--addr", bootTheirs+"/24", "--key-file", testbed.KeyFile())...)
}

// bootsChild boots a cabinet as child and delivery client of the given machine.
func (l bootLAN) bootsChild(t *testing.T, server string) testbed.Report {
	t.Helper()
	report := l.cabinet("idle --setting child --delivery client").Finish()
	if report.DeliveryServer != server {
		t.Errorf("the cabinet's delivery server is %q, want %s", report.DeliveryServer, server)
	}
	return report
}

func TestBootChildTakesEventSettingsFromStandIn(t *testing.T) {
	l := newBootLAN(t)
	ours := bootCab(l.ours, bootStandIn+" --event-mode --event-tracks 3")
	if got := l.bootsChild(t, bootOurs).Setting; !got.EventMode || got.TracksIndex != 2 {
		t.Errorf("the child's settings are %+v", got)
	}
	ours.Stop()
}

func TestBootStandInLeavesRolesToAnEarlierCabinet(t *testing.T) {
	l := newBootLAN(t)
	cabinet := l.cabinet("idle --setting host --delivery server --stay 15 --verbose")
	cabinet.Await("SettingHostAddress")
	ours := bootCab(l.ours, bootStandIn)
	ours.AwaitCount(bootYields, 2)
	cabinet.Finish()
	if ours.Stop(); strings.Contains(ours.Stderr(), "serving as") {
		t.Error("the stand-in served")
	}
}

func TestBootStandInYieldsToALaterCabinetEvenAcrossItsReboot(t *testing.T) {
	t.Parallel()
	for name, args := range map[string]string{
		"cabinet": "", "PC that announces our address": " --broadcast 255.255.255.255 --announce " + bootOurs,
	} {
		t.Run(name, func(t *testing.T) {
			l := newBootLAN(t)
			ours := bootCab(l.ours, "--stand-in")
			ours.AwaitCount("serving as", 2)
			l.cabinet("idle --setting host --delivery server --stay 7" + args).Finish()
			ours.AwaitCount(bootYields, 2)
			// A client that listens for longer than --retake would wait finds nobody.
			if report := l.cabinet("idle --delivery client --timeout 12").Report(); report.DeliveryServer != "" {
				t.Error("the stand-in took the role back")
			}
			ours.Stop()
		})
	}
}

func TestBootRetake(t *testing.T) {
	l := newBootLAN(t)
	cabinet := l.cabinet("idle --setting host --delivery server --stay 100")
	ours := bootCab(l.ours, bootStandIn+" --retake")
	ours.AwaitCount(bootYields, 2)
	cabinet.Kill()
	l.bootsChild(t, bootOurs)
}

func TestBootAdvertise(t *testing.T) {
	t.Parallel()
	for name, waits := range map[string][2]string{"we lead": {"1s", "30"}, "the cabinet leads": {"1h", "1"}} {
		t.Run(name, func(t *testing.T) {
			l := newBootLAN(t)
			ours := bootCab(l.ours, "--json --delivery server --advertise "+waits[0])
			ours.Await(bootServesDelivery)
			peers := l.cabinet("idle --advertise " + waits[1]).Finish().Advertise.Peers
			if !slices.Equal(peers, []string{bootOurs}) {
				t.Errorf("the cabinet went with %v", peers)
			}
			led := map[string]string{"1s": "true", "1h": "false"}[waits[0]]
			ours.Await(`"led":` + led + `,"peers":[{"source":"` + bootTheirs)
		})
	}
}

func TestBootAllFourServicesAndASong(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][2]string{
		"we serve and host": {
			bootStandIn + " --event-mode --role host --music 11692", "join --setting child --delivery client",
		},
		"the cabinet serves and hosts": {
			"--setting child --delivery client --role join --join-after 0s", "host --setting host --delivery server",
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newBootLAN(t)
			// The party forms only if both are in event mode, which a child gets from its host.
			cabinet := l.cabinet(args[1] + " --event-mode --advertise 30")
			ours := bootCab(l.ours, args[0]+" --advertise 1s")
			report := cabinet.Finish()
			if len(report.Songs) != 1 || !slices.Equal(report.Advertise.Peers, []string{bootOurs}) ||
				report.SettingRequests == 0 && !report.Setting.EventMode {
				t.Errorf("the cabinet reports %+v", report)
			}
			ours.Stop()
		})
	}
}

func TestBootChildNamedByTwoStandInsBoots(t *testing.T) {
	l := newBootLAN(t)
	bootCab(l.ours, bootStandIn)
	bootCab(l.NewHost("192.168.172.51/24"), bootStandIn)
	// The cabinet would notice a host that closed the session.
	l.cabinet("idle --setting child --delivery client --stay 20").Finish()
}

func TestBootExplicitRoleRefusesBesideARival(t *testing.T) {
	t.Parallel()
	for role, flag := range map[string]string{
		"setting host": "--setting host", "delivery server": "--delivery server",
	} {
		t.Run(role, func(t *testing.T) {
			l := newBootLAN(t)
			cabinet := l.cabinet("idle --stay 15 --verbose " + flag)
			cabinet.Await("_address")
			ours := bootCab(l.ours, flag)
			if ours.Await(bootTheirs + " is already the " + role); ours.Wait() != 3 {
				t.Error("the exit status is not 3")
			}
			cabinet.Finish()
		})
	}
}

func TestBootFollowsItsInterface(t *testing.T) {
	l := newBootLAN(t)
	l.ours.IP("link delete eth0")
	ours := bootCab(l.ours, bootStandIn)
	ours.Await("waiting_for_lan")
	l.Plug(l.ours, "eth0", bootOurs+"/24")
	ours.Await(bootServesSetting)

	waits := strings.Count(ours.Stderr(), "waiting_for_lan")
	l.ours.IP("link set eth0 down")
	ours.AwaitCount("waiting_for_lan", waits+1)
	l.ours.IP("link set eth0 up")
	ours.AwaitCount(bootServesSetting, 2)

	l.ours.IP("link delete eth0")
	l.Plug(l.ours, "eth0", "192.168.172.60/24")
	ours.AwaitCount(bootServesSetting, 3)
	l.bootsChild(t, "192.168.172.60")
	ours.Stop()
}

func TestBootPortInUse(t *testing.T) {
	l := newBootLAN(t)
	first := bootCab(l.ours, bootStandIn)
	first.Await(bootServesSetting)
	second := bootCab(l.ours, bootStandIn)
	if second.Await("second address"); second.Wait() != 1 {
		t.Error("the exit status is not 1")
	}
	l.bootsChild(t, bootOurs)
}
