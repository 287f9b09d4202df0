package setup

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/partylinkd/partylinkd/internal/scan/adapter"
)

// formatCommand returns a command line of this program for the user's shell.
func (s *session) formatCommand(args ...string) string {
	words := []string{adapter.Quote(s.Program)}
	for _, arg := range args {
		words = append(words, adapter.Quote(arg))
	}
	return strings.Join(words, " ")
}

// printSummary prints the invite, and how to run the saved config.
func (s *session) printSummary() {
	if s.isInviter && s.isTerminal {
		s.printParagraph("Send this line to your friends, who paste it into their setup. " + secrecyWarning)
		fmt.Fprintf(s.out, "\n%s\n", s.inviteText)
	}
	if s.isInviter {
		s.printParagraph("The invite is saved in this file, which is as secret as a password:")
		s.printLines(s.target.buildPath(inviteSuffix))
	}
	command := s.formatCommand(s.target.Args()...)
	if os.Getenv("SUDO_USER") != "" { // the files belong to root
		command = adapter.AsRoot(command)
	}
	s.printParagraph("The setup is saved. This command runs it:")
	s.printLines(command)
	if s.target.Command == cabCommand {
		s.printParagraph("Then pick a song on the cabinet and recruit. The virtual partner joins after 10 s.")
	} else {
		s.printParagraph("Then pick a song on the cabinet and recruit. Your friends' cabinets will list it.")
	}
}

// printServiceSteps prints how to start the saved config at boot.
func (s *session) printServiceSteps() {
	switch {
	case hasSystemd():
		s.printParagraph("To run it as a service, now and at every boot:")
		s.printLines(
			adapter.AsRoot(fmt.Sprintf("install -m 644 %s /etc/systemd/system/partylinkd.service",
				adapter.Quote(s.target.buildPath(unitSuffix)))),
			adapter.AsRoot("systemctl enable --now partylinkd"))
	case runtime.GOOS == "windows":
		s.printParagraph(`A double click on the program runs the latest setup in the default directory. ` +
			`To run it as a service, see docs\windows.md.`)
	default:
		s.printParagraph("To run it as a service, give that command to this system's service manager.")
	}
}

// hasSystemd is the test that sd_booted(3) documents.
func hasSystemd() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
}

const unitTemplate = `# Written by 'partylinkd setup'.
[Unit]
Description=partylinkd %s
After=network.target
StartLimitIntervalSec=0

[Service]
Type=exec
User=%d
ExecStart=%s
Restart=on-failure
RestartSec=5
UMask=0077
NoNewPrivileges=yes
# Root needs this one if the program or the config is in another user's directory.
CapabilityBoundingSet=CAP_DAC_OVERRIDE
RestrictAddressFamilies=AF_INET AF_INET6 AF_NETLINK
SystemCallFilter=@system-service
SystemCallErrorNumber=EPERM
PrivateDevices=yes
ProtectKernelTunables=yes
ProtectSystem=yes

[Install]
WantedBy=multi-user.target
`

// formatUnit returns a systemd unit that runs profile as the current user, who owns its files.
func formatUnit(profile Profile) ([]byte, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find the program's path: %w", err)
	}
	words := []string{strconv.Quote(executable)}
	for _, arg := range profile.Args() {
		words = append(words, strconv.Quote(strings.ReplaceAll(arg, "$", "$$")))
	}
	commandLine := strings.ReplaceAll(strings.Join(words, " "), "%", "%%")
	return fmt.Appendf(nil, unitTemplate, profile.Command, os.Geteuid(), commandLine), nil
}
