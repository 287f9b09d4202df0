package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

// printedCommands finds the lines of a report that start like this.
func printedCommands(report, start string) (commands []string) {
	for _, match := range regexp.MustCompile(`(?m)^ {6}(?:sudo )?((?:`+start+`) .*)$`).FindAllStringSubmatch(report,
		-1) {
		commands = append(commands, match[1])
	}
	return commands
}

// typeFixes types what a scan prints about the adapter. Tests are root already.
func typeFixes(t *testing.T, machine *testbed.Host, report string) {
	t.Helper()
	commands := printedCommands(report, "ip|sysctl|nft")
	if len(commands) == 0 {
		t.Fatalf("the scan prints nothing to type:\n%s", report)
	}
	machine.Run("sh", "-ec", strings.Join(commands, "\n"))
}

func scanText(machine *testbed.Host, args ...string) string {
	scan := machine.Partylinkd(append([]string{"scan", "--key-file", testbed.KeyFile()}, args...)...)
	scan.Wait()
	return scan.Stdout()
}

// lookForGateway has a machine ask by ARP, as Windows does all the time.
func lookForGateway(machine *testbed.Host, gateway string) {
	machine.Start("python3", "-c", fmt.Sprintf(`import socket, time
for _ in range(120):
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"", (%q, 9))
    time.sleep(0.5)`, gateway))
}

func TestFromABoxWithNoAddressToASongByTypingWhatIsPrinted(t *testing.T) {
	t.Parallel()
	lan := testbed.NewSwitch(t)
	cabinet, box := lan.NewHost("10.77.3.12/24"), lan.NewHost()
	testbed.NewSwitch(t).Plug(box, "wlan0", "192.168.1.20/24")
	box.IP("link set eth0 down")
	child := func(args string) testbed.Refcab {
		return cabinet.Refcab(strings.Fields(args + " --addr 10.77.3.12/24 --rom-version 1.45.00 " +
			"--data-version 1.45.07 --timeout 90 --key-file " + testbed.KeyFile())...)
	}
	booting := child("idle --setting child --delivery client")
	lookForGateway(cabinet, "10.77.3.254")

	typeFixes(t, box, scanText(box, "--for", "1s"))
	dump, sent := startTcpdump(t, cabinet, "-i", "eth0",
		"ether src "+strings.Fields(box.IP("-brief link show eth0"))[2]+" and not ip6")
	report := scanText(box, "--for", "4s")
	if dump.Stop(); strings.Contains(cabinet.Run("tcpdump", "-Z", "root", "-enr", sent), "ethertype") {
		t.Error("the scan sent something")
	}
	typeFixes(t, box, report)
	commands := printedCommands(report, regexp.QuoteMeta(testbed.Binary(t))+" cab")
	if len(commands) != 1 || !strings.Contains(report, "To keep the address") {
		t.Fatalf("the scan does not end with one cab to start, or say how to keep the address:\n%s", report)
	}
	cab := box.Start("sh", "-c", "exec "+commands[0])
	booting.Finish()
	cab.Await("1.45.07")
	if songs := child("host --song-seconds 1").Finish().Songs; len(songs) != 1 {
		t.Errorf("the cabinet played %d songs", len(songs))
	}
}

func TestABridgeFindsAChildsVersionsAndSaysWhenItsFlagsAreWrong(t *testing.T) {
	t.Parallel()
	lan := testbed.NewSwitch(t)
	machine, standIn := lan.NewHost(bridgeOnLAN+"/24"), []string{"bridge", "--lan", "eth0", "--stand-in", "--plain"}
	standIn = append(standIn, "--child", stockCab)
	child := lan.NewHost(stockCab + "/24").Refcab(strings.Fields("idle --setting child --delivery client " +
		"--timeout 90 --rom-version 1.60.00 --data-version 1.60.01 --addr " + stockCab + "/24")...)
	wrong := machine.Partylinkd(append(standIn, versionFlags...)...)
	wrong.Await("No child has answered in ROM 1.55.00, data 1.55.03")
	wrong.Stop()
	machine.Partylinkd(standIn...).Await("1.60.01")
	child.Finish()
}

func TestAScanWithoutRootSaysWhatItCannotHear(t *testing.T) {
	t.Parallel()
	box := testbed.NewSwitch(t).NewHost()
	scan := box.Start(testbed.NeedProgram(t, "setpriv"), "--bounding-set", "-net_raw", testbed.Binary(t), "scan",
		"--for", "1s")
	scan.Await("Only root hears")
}
