package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

type scanReport struct {
	Cabs []struct {
		Source string
		Roles  []string
	}
	Findings   []struct{ Kind string }
	RoundTrips map[string]int64 `json:"round_trips_ns"`
	NoPing     string           `json:"ping_not_sent"`
}

// wantScan waits for a scan with --json, and checks its findings and its status.
func wantScan(t *testing.T, scan *testbed.Process, findings ...string) (report scanReport) {
	t.Helper()
	status := scan.Wait()
	if err := json.Unmarshal([]byte(scan.Stdout()), &report); err != nil {
		t.Fatal(err)
	}
	var kinds []string
	for _, f := range report.Findings {
		kinds = append(kinds, f.Kind)
	}
	if !slices.Equal(kinds, findings) || status != min(len(findings), 1) {
		t.Errorf("findings %v and status %d, want %v", kinds, status, findings)
	}
	return report
}

// startSurveyedParent starts a reference cab that holds both boot roles and waits in Advertise.
func startSurveyedParent(host *testbed.Host, addr string, args ...string) testbed.Refcab {
	return host.Refcab(append([]string{
		"host", "--addr", addr, "--delivery", "server", "--setting", "host", "--advertise", "100", "--timeout", "120",
	}, args...)...)
}

func startTcpdump(t *testing.T, host *testbed.Host, args ...string) (dump *testbed.Process, file string) {
	file = filepath.Join(t.TempDir(), "capture.pcap")
	// In immediate mode each packet takes a slot of the full snapshot length, so
	// by default the buffer holds only a few, and a busy machine loses the rest.
	options := strings.Fields("-Z root -U --immediate-mode -s 4096 -B 16384 -w")
	dump = host.Start(slices.Concat([]string{testbed.NeedProgram(t, "tcpdump")}, options, []string{file}, args)...)
	dump.Await("listening on")
	return dump, file
}

func TestScanOfAHealthyLANSendsNothing(t *testing.T) {
	t.Parallel()
	lan, key := testbed.NewSwitch(t), []string{"--key-file", testbed.KeyFile()}
	parent, laptop, pinger := lan.NewHost("192.168.172.11/24"), lan.NewHost("192.168.172.50/24"),
		lan.NewHost("192.168.172.51/24")
	startSurveyedParent(parent, "192.168.172.11/24", key...)
	dump, sent := startTcpdump(t, parent, "-i", "eth0", "ip and (src 192.168.172.50 or tcp)")
	scan := func(host *testbed.Host, args ...string) *testbed.Process {
		return host.Partylinkd(append([]string{"scan", "--lan", "eth0", "--for", "12s", "--json"}, args...)...)
	}
	keyed, keyless, ping := scan(laptop, key...), scan(laptop), scan(pinger, append(key, "--ping")...)
	for _, p := range []*testbed.Process{keyed, keyless} {
		if cabs := wantScan(t, p).Cabs; len(cabs) == 0 ||
			!slices.Equal(cabs[0].Roles, []string{"party_host", "setting_host", "delivery_server"}) {
			t.Errorf("cabs: %+v", cabs)
		}
	}
	if report := wantScan(t, ping); report.RoundTrips["192.168.172.11"] <= 0 {
		t.Errorf("the ping gives %+v", report)
	}
	dump.Stop()
	if packets := parent.Run("tcpdump", "-Z", "root", "-nr", sent); strings.Contains(packets, " > ") {
		t.Errorf("a scan sent:\n%s", packets)
	}
}

func TestScanOfTwoGamesOnPCs(t *testing.T) {
	t.Parallel()
	lan := testbed.NewSwitch(t)
	for addr, data := range map[string]string{"192.168.1.20/24": "1.55.03", "192.168.1.21/24": "1.55.04"} {
		// Each is deaf to the other, or it would stop at the duplicate.
		pc := lan.NewHost(addr)
		pc.Run(testbed.NeedProgram(t, "nft"), "add table ip f; add chain ip f in { type filter hook input priority "+
			"0; }; add rule ip f in iif eth0 drop")
		startSurveyedParent(pc, addr, "--announce", "192.168.172.11", "--broadcast", "255.255.255.255",
			"--data-version", data)
	}
	findings := []string{"address_twice", "address_not_source", "two_delivery_servers", "two_setting_hosts",
		"data_versions_differ"}
	scan := lan.NewHost("192.168.1.50/24").Partylinkd("scan", "--lan", "eth0", "--json", "--for", "12s", "--ping",
		"--key-file", testbed.KeyFile())
	if report := wantScan(t, scan, findings...); !strings.Contains(report.NoPing, "use --plain") {
		t.Errorf("an encrypted ping on a plain LAN: %+v", report)
	}
}

func TestScanOfASilentLAN(t *testing.T) {
	t.Parallel()
	wantScan(t, testbed.NewSwitch(t).NewHost("192.168.172.50/24").Partylinkd("scan", "--lan", "eth0", "--for", "1s",
		"--json"), "silence")
}

func wantDecoded(t *testing.T, host *testbed.Host, file string, wants ...string) string {
	t.Helper()
	text := host.Run(testbed.Binary(t), "decode", file, "--key-file", testbed.KeyFile())
	for _, want := range append(wants, "Finished: played to the end", "0 encrypted and not opened, 0 refused") {
		if strings.Count(text, want) != 1 {
			t.Errorf("%s does not have %q once:\n%s", filepath.Base(file), want, text)
		}
	}
	return text
}

// One song, as tcpdump and our own recording see it.
func TestDecodeRealCapturesAndARecording(t *testing.T) {
	t.Parallel()
	lan, key := testbed.NewSwitch(t), testbed.KeyFile()
	cabinet, ours := lan.NewHost("192.168.172.11/24"), lan.NewHost("192.168.172.50/24")
	captures := make(map[*testbed.Process]string)
	for _, args := range [][]string{{"-i", "eth0"}, {"-i", "any"}, {"-i", "any", "-y", "LINUX_SLL"}} {
		dump, file := startTcpdump(t, cabinet, args...)
		captures[dump] = file
	}
	recording := filepath.Join(t.TempDir(), "bug.pcapng")
	cab := ours.Partylinkd("cab", "--lan", "eth0", "--key-file", key, "--role", "join", "--join-after", "0s",
		"--record", recording)
	cabinet.Refcab("host", "--addr", "192.168.172.11/24", "--key-file", key, "--user-id", "10420007", "--delivery",
		"server", "--setting", "host").Finish()
	cab.Kill()

	for dump, file := range captures {
		dump.Stop()
		wantDecoded(t, ours, file, "No findings")
	}
	if text := wantDecoded(t, ours, recording, "No findings"); strings.Contains(text, "10420007") {
		t.Error("the timeline has a user id")
	}
	if info, err := os.Stat(recording); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the recording: %v, %v", info.Mode(), err)
	}
	tshark := []string{testbed.NeedProgram(t, "tshark"), "-n", "-r", recording, "-o", "tcp.check_checksum:TRUE", "-o",
		"udp.check_checksum:TRUE"}
	if listing := ours.Run(tshark...); !strings.Contains(listing, "[SYN, ACK]") ||
		regexp.MustCompile(`\[TCP |CHECKSUM`).MatchString(listing) {
		t.Errorf("tshark shows:\n%s", listing)
	}
}

func TestDecodeARealCaptureAtTheRelay(t *testing.T) {
	t.Parallel()
	testbed.NeedRefcab(t)
	machine := testbed.NewHost(t)
	dump, file := startTcpdump(t, machine, "-i", "lo")
	startWorldLinkHub(machine)
	host, guest := machine.Refcab("host", "--worldlink", worldLinkURL),
		machine.Refcab("join", "--worldlink", worldLinkURL)
	host.Finish()
	guest.Finish()
	dump.Stop()
	if text := wantDecoded(t, machine, file, "RequestJoin", "JoinResult Success"); strings.Contains(text, "W9") {
		t.Errorf("the timeline has a keychip:\n%s", text)
	}
}

func TestStatusOfARunningBridge(t *testing.T) {
	t.Parallel()
	curl, lan := testbed.NeedProgram(t, "curl"), testbed.NewSwitch(t)
	machine := lan.NewHost("192.168.172.50/24")
	startSurveyedParent(lan.NewHost("192.168.172.11/24"), "192.168.172.11/24")
	bridge := machine.Partylinkd("bridge", "--lan", "eth0", "--key-file", testbed.KeyFile(), "--http", "8080")
	bridge.Await("muted_by_framing")
	for path, want := range map[string]string{
		"": "Bridge status", "healthz": "503 Service Unavailable", "api/status": `"kind":"mixed_framing"`,
		"metrics": `partylinkd_lan_ready{lan="eth0"} 0`,
	} {
		if text := machine.Run(curl, "-si", "--noproxy", "*", "http://127.0.0.1:8080/"+path); !strings.Contains(text,
			want) {
			t.Errorf("/%s lacks %q:\n%s", path, want, text)
		}
	}
	if sockets := machine.Run("ss", "-ltn", "sport = 8080"); !strings.Contains(sockets, "127.0.0.1:8080") {
		t.Errorf("a bare port is not on loopback:\n%s", sockets)
	}
	bridge.Stop()
}
