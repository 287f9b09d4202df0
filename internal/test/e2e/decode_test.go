package e2e

import (
	"encoding/hex"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

// captureSong returns a capture of two reference cabs at public addresses, which only exist in their namespaces.
func captureSong(t *testing.T, args ...string) (machine *testbed.Host, file string) {
	lan := testbed.NewSwitch(t)
	first, second := lan.NewHost("203.0.113.11/24"), lan.NewHost("203.0.113.12/24")
	dump, file := startTcpdump(t, first, "-i", "eth0")
	args = append(args, "--key-file", testbed.KeyFile())
	guest := second.Refcab(slices.Concat(strings.Fields("join --addr 203.0.113.12/24 --name Kim --user-id 4242"),
		args)...)
	first.Refcab(slices.Concat(strings.Fields("host --addr 203.0.113.11/24 --name ＡＣＥ --user-id 10420007"),
		args)...).Finish()
	guest.Finish()
	dump.Stop()
	return first, file
}

func decodeOn(machine *testbed.Host, file string, flags ...string) (status int, stdout string) {
	p := machine.Partylinkd(append([]string{"decode", file, "--key-file", testbed.KeyFile()}, flags...)...)
	return p.Wait(), p.Stdout()
}

func wantWords(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestAnUnknownBuildFailsTheCheckAndGivesAPublicReport(t *testing.T) {
	t.Parallel()
	machine, file := captureSong(t, "--odd-layout")
	status, checked := decodeOn(machine, file, "--check", "--summary")
	if wantWords(t, checked, "Finished", "100.5000% FC 0 missed Kim", "No violations"); status != 1 {
		t.Errorf("--check exits with %d", status)
	}
	_, report := decodeOn(machine, file, "--report")
	wantWords(t, report, "ROM 1.55.00, data 1.55.03", "contradicted: the PartyMemberInfo", "MechaInfo.Plate is new",
		`"Plate":[250001,1]`,
		// A seat: UserType, entry, id, name, difficulty, icon, rating, class, max class, and the new member.
		"00000000 01 <user id:8> 09000000 <name:9> 03000000 0b000000 c5360000 00000000 00000000 91d00300")
	_, asJSON := decodeOn(machine, file, "--report", "--json")
	for _, secret := range []string{
		"ＡＣＥ", "Kim", "10420007", "4242", "203.0.113", "34058037",
		hex.EncodeToString([]byte("Ａ")), hex.EncodeToString([]byte("Kim")), "27ff9e", "92100000", "7100cb",
	} {
		if strings.Contains(strings.ReplaceAll(report+asJSON, " ", ""), secret) {
			t.Errorf("the report has %q:\n%s", secret, report)
		}
	}
}

func TestKnownBuildsPassTheCheck(t *testing.T) {
	t.Parallel()
	for _, args := range []string{"--score 2020000", "--old-layout --rush --seats 2 --skip-every 3", "--track-skip 1"} {
		t.Run(args, func(t *testing.T) {
			t.Parallel()
			machine, file := captureSong(t, strings.Fields(args)...)
			if status, text := decodeOn(machine, file, "--check"); status != 0 {
				t.Errorf("--check exits with %d:\n%s", status, text)
			}
			if _, report := decodeOn(machine, file, "--report"); strings.Contains(report, "contradicted") {
				t.Error(report)
			} else if strings.Contains(args, "2020000") {
				wantWords(t, report, "202 %. confirmed")
			}
		})
	}
}

// The README's request for help: one cabinet, and our cab as its partner.
func TestAReportOnARecordingSpeaksOfTheCabinetAlone(t *testing.T) {
	d, file := newDuet(t, true), filepath.Join(t.TempDir(), "cabinet.pcapng")
	cab := d.cab("join", "--songs", "1", "--record", file)
	d.refcab("join").Finish()
	cab.Succeed()
	status, report := decodeOn(d.ours, file, "--report", "--check")
	wantWords(t, report, "after max class. confirmed",
		"not seen: it takes RequestJoin, ClientState, ClientPlayInfo, FinishNews from")
	if status != 0 {
		t.Errorf("status %d:\n%s", status, report)
	}
}

func TestWhatABridgeSendsPassesTheCheck(t *testing.T) {
	t.Parallel()
	east, west, file := testbed.NewSwitch(t), testbed.NewSwitch(t), filepath.Join(t.TempDir(), "bridge.pcapng")
	machine, key := east.NewHost("192.168.1.50/24"), []string{"--key-file", testbed.KeyFile()}
	west.Plug(machine, "eth1", "192.168.2.50/24")
	flags := strings.Fields("bridge --lan eth0 --lan eth1 --rom-version 1.55.00 --data-version 1.55.03")
	flags = append(flags, "--record", file)
	bridge := machine.Partylinkd(append(flags, key...)...)
	guest := west.NewHost("192.168.2.11/24").Refcab(append(strings.Fields("join --addr 192.168.2.11/24"), key...)...)
	east.NewHost("192.168.1.11/24").Refcab(append(strings.Fields("host --addr 192.168.1.11/24"), key...)...).Finish()
	guest.Finish()
	bridge.Stop()
	if status, text := decodeOn(machine, file, "--check"); status != 0 || strings.Count(text, "Finished: played") != 2 {
		t.Errorf("--check exits with %d:\n%s", status, text)
	}
}

func TestDecodeReadsRouterSnifferStream(t *testing.T) {
	t.Parallel()
	status, output := decodeOn(testbed.NewHost(t), testbed.Path("testdata", "tzsp.pcap"), "--summary", "--json")
	if status != 0 || !strings.Contains(output, `"outcome":"finished"`) || !strings.Contains(output, `"read_frames":105`) {
		t.Errorf("status %d, output %s", status, output)
	}
}
