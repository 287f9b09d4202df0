package scan

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/scan/adapter"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// defaultSubnet is that of every game on a PC until it is told otherwise.
var defaultSubnet = netip.MustParsePrefix("192.168.172.0/24")

// A Step is something for the user to do after a scan.
type Step struct {
	Why string `json:"why"`
	// Commands are to be typed. Lines are not, or not yet: Why says what they are for.
	Commands []string `json:"commands,omitempty"`
	Lines    []string `json:"lines,omitempty"`
}

// A commandStyle is how commands are written for this user: the program as it was
// started, and the framing as far as it is known.
type commandStyle struct {
	program, scan, framing string
	framingNote            string
}

func newCommandStyle(options Options, cabs []survey.Cab) commandStyle {
	p := commandStyle{program: adapter.Quote(options.Program), framing: "--key-file key.toml"}
	p.scan = p.program + " scan"
	switch {
	case slices.ContainsFunc(cabs, func(cab survey.Cab) bool { return cab.Framing == survey.Plain }):
		p.framing = "--plain"
	case options.KeyFile != "":
		p.framing = "--key-file " + adapter.Quote(options.KeyFile)
		p.scan += " " + p.framing
	case len(cabs) > 0:
		p.framingNote = " The cabs encrypt, so key.toml must hold their key."
	case options.Framing == wire.Plain():
		p.framing, p.scan = "--plain", p.scan+" --plain"
	default:
		p.framingNote = " key.toml must hold the cabinet's key; for a game that does not encrypt, give --plain instead."
	}
	return p
}

// planSteps returns the steps that lead from result to a song.
func planSteps(options Options, result *Result) (steps []Step) {
	l := result.LAN
	p, start := newCommandStyle(options, l.Cabs), "Start"
	if fix := l.wrongInterface; fix.Kind != "" {
		rescan := adapter.AsRoot(p.scan + " --lan " + adapter.Quote(fix.Interface))
		return []Step{{Why: "Scan " + fix.Interface + " instead:", Commands: append(slices.Clone(fix.Commands), rescan)}}
	}
	if len(l.Cabs) == 0 && l.Diagnosis.Kind == "" {
		steps, start = planSearch(p, l, result.Disabled), "If the cabinet is on "+l.Interface.Name+", start"
		if usable := net.FlagBroadcast | net.FlagRunning; l.Interface.Flags&usable != usable {
			return steps
		}
	}
	if slices.ContainsFunc(l.Findings, func(f explain.Finding) bool { return f.Kind == survey.WrongKey }) {
		start = "With the right key, start"
	}
	flags, note := fmt.Sprintf("--lan %s %s", adapter.Quote(l.Spec().String()), p.framing), p.framingNote
	if l.NeedsStandIn() {
		childFlags, childNote := formatChildFlags(l.FindChildren())
		flags += " --stand-in" + childFlags
		note += " --stand-in supplies what a lone cabinet needs to boot. " + childNote + " A wrong key still " +
			"reaches a cabinet that --child names: it was hung already, and then needs a restart."
	}
	return append(append(steps, l.PlanInterfaceSteps()...),
		Step{
			Why:      start + " a virtual cab, and recruit on the cabinet: the cab joins after 10 s." + note,
			Commands: []string{fmt.Sprintf("%s cab %s --role join", p.program, flags)},
		},
		Step{
			Why:   "Or play with friends at another site, by an invite that one of you makes:",
			Lines: []string{p.program + " setup"},
		},
		Step{
			Why: "Or link by hand with another site, which gets a copy of link.secret and dials this one with --peer:",
			Lines: []string{
				p.program + " secret > link.secret",
				fmt.Sprintf("%s bridge %s --secret-file link.secret --listen :50200", p.program, flags),
			},
		})
}

// maxPrintedChildren keeps the command short on a LAN with many other hosts.
const maxPrintedChildren = 4

// formatChildFlags returns the --child flags for children, and a sentence about them.
func formatChildFlags(children []netip.Addr) (flags, note string) {
	if len(children) == 0 {
		return " --child ADDRESS", "Replace ADDRESS with the cabinet's."
	}
	for _, child := range children[:min(len(children), maxPrintedChildren)] {
		flags += " --child " + child.String()
	}
	note = "Keep --child only for cabinets that hang at their network check."
	if omittedCount := len(children) - maxPrintedChildren; omittedCount > 0 {
		note += fmt.Sprintf(" %d more hosts were heard, so check that the cabinet is among these.",
			omittedCount)
	}
	return flags, note
}

// planSearch returns the steps for a scan that received nothing.
func planSearch(p commandStyle, l LAN, disabled []string) (steps []Step) {
	if len(disabled) > 0 {
		var commands []string
		for _, name := range disabled {
			commands = append(commands, adapter.SwitchOn(name))
		}
		steps = append(steps, Step{
			Why:      "If the cabinet is on an adapter that is switched off, switch that on and scan again:",
			Commands: append(commands, adapter.AsRoot(p.scan)),
		})
	}
	longer := []string{adapter.AsRoot(p.scan + " --for 3m")}
	switch {
	case l.Interface.Flags&net.FlagBroadcast == 0:
		return steps
	case l.Interface.Flags&net.FlagRunning == 0:
		return append(steps, Step{Why: l.Interface.Name + " has no link: check the cable, and that the cabinet is on."})
	case errors.Is(l.CaptureErr, os.ErrPermission):
		return append(steps, Step{Commands: longer, Why: "Only root hears a cab in another subnet, or on an adapter " +
			"with no address. Scan again, and switch the cabinet on meanwhile:"})
	case l.CaptureErr != nil:
		return append(steps, Step{Why: "Here a scan hears only the subnets in which this machine has an address. " +
			"If you know the cabinet's, give the adapter an address there and scan again."})
	}
	return append(steps, Step{Lines: longer, Why: "A cabinet that waits for a parent is silent, but shows its " +
		"address as it starts. If the steps below do not find it, restart it during this longer scan:"})
}

// PlanInterfaceSteps returns the steps that configure the interface for the cabs.
func (l LAN) PlanInterfaceSteps() []Step {
	name, fix := l.Interface.Name, l.Diagnosis
	if len(fix.Commands) == 0 {
		return nil
	}
	const keepSysctl = " To keep that after a restart, put each setting in a file in /etc/sysctl.d:"
	var why string
	switch fix.Kind {
	case survey.Firewall:
		return []Step{{Why: "Let the link through the firewall, and save its rules:", Commands: fix.Commands}}
	case survey.ReversePathFilter:
		return []Step{{Why: "Loosen the filter." + keepSysctl, Commands: fix.Commands}}
	case survey.ARPOnOtherInterface:
		return []Step{{Why: "Let only " + name + " answer ARP for its address." + keepSysctl, Commands: fix.Commands}}
	case survey.CabAddressIsLocal:
		return []Step{{Why: "Remove the cab's address from this machine:", Commands: fix.Commands}}
	case survey.AddressConflict:
		why = fmt.Sprintf("Give %s another address. No machine was heard to have this one:", name)
	case survey.NetmaskDiffers:
		why = fmt.Sprintf("Give %s the cabs' netmask:", name)
	case survey.OtherSubnet:
		why = fmt.Sprintf("Give %s an address in the cabs' subnet. No machine was heard to have this one:", name)
	default:
		why = fmt.Sprintf("%s has no address. As a guess, give it one in the subnet that games on PCs use:", name)
	}
	isReplaced := fix.Kind == survey.NetmaskDiffers || fix.Kind == survey.AddressConflict
	how, lines := adapter.KeepAddress(name, fix.Address, l.Configured && !isReplaced)
	return []Step{{Why: why, Commands: fix.Commands}, {Why: how, Lines: lines}}
}
