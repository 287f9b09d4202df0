package setup

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/console/surveyview"
	"github.com/partylinkd/partylinkd/internal/daemon"
	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/scan"
	"github.com/partylinkd/partylinkd/internal/scan/adapter"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

const (
	// searchTimeout is long enough for a cabinet to restart.
	searchTimeout = 3 * time.Minute
	// maxListedHosts keeps a question short on a LAN with many hosts.
	maxListedHosts = 6
	// assumedPrefixLength is that of a cabinet of which only the address is known.
	assumedPrefixLength = 24
)

// configureLAN fills the settings about the cabinets: their LAN, framing and boot roles.
func (s *session) configureLAN(ctx context.Context) error {
	network, err := s.findLAN(ctx)
	if err != nil {
		return err
	}
	s.printReport(network)
	children, err := s.selectChildren(ctx, &network)
	if err != nil {
		return err
	}
	if err := s.selectFraming(ctx, network); err != nil {
		return err
	}
	s.settings.LAN = s.selectSpec(network).String()
	s.settings.StandIn = network.NeedsStandIn() || len(children) > 0
	s.settings.Children = children
	return s.configureInterface(ctx, network)
}

func (s *session) runScan(ctx context.Context, spec lan.Spec, framing wire.Framing) (*scan.Result, error) {
	result, err := scan.Run(ctx, scan.Options{LAN: spec, Framing: framing, Duration: s.ScanDuration, Log: zerolog.Nop()})
	if ctx.Err() != nil {
		return nil, errCancelled
	}
	return result, err
}

// hasCabinet reports whether a scan detected a cab, or a host that is likely to be one.
func hasCabinet(network scan.LAN) bool {
	return len(network.Cabs) > 0 || network.Diagnosis.Kind != "" ||
		len(network.FindChildren()) > 0 && !adapter.HasDefaultRoute(network.Interface)
}

// findLAN scans until it has the cabinets' interface, or the user selects one.
func (s *session) findLAN(ctx context.Context) (scan.LAN, error) {
	framing, err := s.Framing.Load(ctx)
	if err != nil {
		return scan.LAN{}, err
	}
	s.printParagraph(fmt.Sprintf("Looking for your cabinet for %v. Nothing is sent to it.", s.ScanDuration))
	for deadline := time.Now(); ; {
		result, err := s.runScan(ctx, s.LAN, framing)
		if err != nil {
			return scan.LAN{}, err
		}
		candidates := slices.DeleteFunc(slices.Clone(result.Scanned), func(l scan.LAN) bool { return !s.isUsable(l) })
		index := slices.IndexFunc(candidates, func(l scan.LAN) bool {
			return len(s.Children) > 0 && l.Configured && l.Diagnosis.Address.Contains(s.Children[0])
		})
		switch {
		case index >= 0:
			return candidates[index], nil
		case len(result.Others) > 0:
			return s.chooseLAN(ctx, append([]scan.LAN{result.LAN}, result.Others...))
		case hasCabinet(result.LAN):
			return result.Scanned[0], nil
		case time.Now().Before(deadline):
			continue
		}
		shouldScan, err := s.offerSearch(ctx, result, len(candidates) > 0)
		if err != nil {
			return scan.LAN{}, err
		}
		if !shouldScan {
			return s.chooseLAN(ctx, candidates)
		}
		deadline = time.Now().Add(searchTimeout)
		s.printParagraph(fmt.Sprintf("Looking for up to %.0f minutes. Switch the cabinet on or restart it now.",
			searchTimeout.Minutes()))
	}
}

// isUsable reports whether cabinets could be on network. Loopback must be named.
func (s *session) isUsable(network scan.LAN) bool {
	return network.Interface.Flags&net.FlagBroadcast != 0 || s.LAN != lan.Spec{}
}

// offerSearch asks what to do after a scan that detected nothing.
func (s *session) offerSearch(ctx context.Context, result *scan.Result, canContinue bool) (shouldScan bool, err error) {
	message := "No cabinet was found. Check that it is on, and cabled to this machine or to the same switch. " +
		"A cabinet that waits at its network check is silent, but shows itself as it starts."
	if errors.Is(result.CaptureErr, os.ErrPermission) {
		message += " Only root hears that, or a cabinet in another subnet, so try: " +
			adapter.AsRoot(s.formatCommand("setup"))
	}
	s.printParagraph(message)
	if !canContinue && (s.Yes || len(result.Disabled) == 0) {
		return false, config.NewError("this machine has no active adapter that a cabinet could be on: "+
			"connect one or switch it on, and run setup again", "lan")
	}
	if s.Yes || canContinue && len(s.Children) > 0 {
		return false, nil
	}
	var choices []string
	for _, name := range result.Disabled {
		choices = append(choices, fmt.Sprintf("Switch on the adapter %s (%s), and look again", name, adapter.SwitchOn(name)))
	}
	choices = append(choices, "Keep looking while I restart the cabinet")
	if canContinue {
		choices = append(choices, "Continue without it")
	}
	searchIndex := len(result.Disabled)
	index, err := s.choose(ctx, "What next?", searchIndex, choices...)
	if err == nil && index < searchIndex {
		s.runCommands(ctx, []string{adapter.SwitchOn(result.Disabled[index])})
	}
	return index <= searchIndex, err
}

// chooseLAN asks for one of candidates, of which the first is the likeliest.
func (s *session) chooseLAN(ctx context.Context, candidates []scan.LAN) (scan.LAN, error) {
	if len(candidates) == 1 {
		return candidates[0], nil
	}
	var choices []string
	for _, network := range candidates {
		choice := fmt.Sprintf("%s, with %s", network.Name, text.FormatCount(len(network.Cabs), "cabinet"))
		if adapter.HasDefaultRoute(network.Interface) {
			choice += " (leads to the internet)"
		}
		choices = append(choices, choice)
	}
	index, err := s.choose(ctx, "Which adapter is cabled to your cabinet?", 0, choices...)
	return candidates[index], err
}

// printReport prints the cabs, and the findings that setup does not resolve.
func (s *session) printReport(network scan.LAN) {
	if len(network.Cabs) == 0 {
		s.printParagraph(fmt.Sprintf("Using the adapter %s. If the cabinet turns out to be on another, run setup again.",
			network.Name))
		return
	}
	s.printParagraph(fmt.Sprintf("Found %s on %s.", text.FormatCount(len(network.Cabs), "cabinet"), network.Name))
	var table strings.Builder
	surveyview.WriteCabs(&table, network.Cabs, nil, nil)
	fmt.Fprintf(s.out, "\n%s\n", strings.TrimSpace(table.String()))
	findings := slices.DeleteFunc(slices.Clone(network.Findings), func(f explain.Finding) bool {
		return f.Kind == network.Diagnosis.Kind || f.Kind == survey.WrongKey ||
			f.Kind == survey.NoDeliveryServer || f.Kind == survey.NoSettingHost
	})
	if len(findings) > 0 {
		fmt.Fprintln(s.out)
		surveyview.WriteFindings(s.out, findings)
	}
}

// selectChildren returns the silent cabinets to serve. If no host was detected, it moves
// network into their subnet.
func (s *session) selectChildren(ctx context.Context, network *scan.LAN) ([]netip.Addr, error) {
	silentHosts := slices.DeleteFunc(network.FindChildren(), func(host netip.Addr) bool {
		return slices.ContainsFunc(network.Cabs, func(cab survey.Cab) bool { return cab.Source == host })
	})
	if len(s.Children) > 0 {
		return s.Children, config.WrapError(s.adaptToChildren(network, s.Children), "child")
	}
	if !network.NeedsStandIn() || len(network.Cabs) > 0 && len(silentHosts) == 0 {
		return nil, nil
	}
	if len(silentHosts) > 0 {
		s.printParagraph(fmt.Sprintf("These hosts are there, but send nothing of the game's: %s.",
			strings.Trim(fmt.Sprint(silentHosts[:min(len(silentHosts), maxListedHosts)]), "[]")))
	}
	s.printQuestion("If a cabinet hangs at its network check, type its address, and this machine will let it boot. " +
		"With a wrong key, that cabinet then needs a restart.")
	const noChild = "none"
	defaultAnswer := noChild
	if !s.Yes && len(network.Cabs) == 0 && len(silentHosts) == 1 && hasCabinet(*network) {
		defaultAnswer = silentHosts[0].String()
	}
	var children []netip.Addr
	err := s.ask(ctx, "The cabinet's address, or none", defaultAnswer, func(answer string) error {
		children = nil
		answer = foldAnswer(answer)
		if slices.Contains([]string{noChild, answerNo, "n"}, answer) {
			return nil
		}
		for field := range strings.FieldsSeq(strings.ReplaceAll(answer, ",", " ")) {
			child, err := daemon.ParseHostAddr(field)
			if err != nil {
				return err
			}
			children = append(children, child)
		}
		return s.adaptToChildren(network, children)
	})
	return children, err
}

// adaptToChildren checks that network can reach children. If only they show where the
// cabinets are, it gives network an address in their subnet.
func (s *session) adaptToChildren(network *scan.LAN, children []netip.Addr) error {
	diagnosis := network.Diagnosis
	for i, child := range children {
		isGuess := i == 0 && len(network.Cabs) == 0 && !s.LAN.Prefix.IsValid()
		if isGuess && !diagnosis.Address.Contains(child) || diagnosis.Address.Addr() == child && !network.Configured {
			subnet := netip.PrefixFrom(child, assumedPrefixLength)
			diagnosis = adapter.NewMonitor(network.Interface).Join(subnet, children...)
			diagnosis.Kind = survey.OtherSubnet
		}
		local := diagnosis.Address
		switch {
		case child == local.Addr():
			return fmt.Errorf("%v is this machine's address, and not a cabinet's", child)
		case !local.Contains(child) || child == local.Masked().Addr() || child == lan.BroadcastAddr(local) ||
			!child.IsGlobalUnicast() && !child.IsLoopback():
			return fmt.Errorf("%v is not a host's address in the cabinets' subnet, %v", child, local.Masked())
		}
	}
	network.Diagnosis = diagnosis
	return nil
}

// selectSpec returns the value for the config's lan.
func (s *session) selectSpec(network scan.LAN) lan.Spec {
	if s.LAN.Prefix.IsValid() && len(network.Diagnosis.Commands) == 0 {
		return s.LAN
	}
	spec := network.Spec()
	if network.HasAddress() && adapter.HasDefaultRoute(network.Interface) {
		spec.Prefix = spec.Prefix.Masked() // DHCP may assign another address in the subnet
	}
	return spec
}

// configureInterface prints the commands that the interface needs, and runs them with consent.
func (s *session) configureInterface(ctx context.Context, network scan.LAN) error {
	for _, step := range network.PlanInterfaceSteps() {
		s.printParagraph(step.Why)
		s.printLines(slices.Concat(step.Commands, step.Lines)...)
		if len(step.Commands) == 0 || runtime.GOOS == "windows" { // there they need an elevated prompt
			continue
		}
		isApproved, err := s.askConsent(ctx, s.ConfigureNetwork, "Run that now?")
		if err != nil {
			return err
		}
		if isApproved {
			s.runCommands(ctx, step.Commands)
		} else {
			s.printParagraph("The network is unchanged. Run that yourself: the cabinet is out of reach until then.")
		}
	}
	return nil
}

// runCommands runs shell commands from package adapter up to the first failure, which it prints.
func (s *session) runCommands(ctx context.Context, commands []string) {
	if runtime.GOOS == "windows" {
		s.printParagraph("Type this as an administrator:")
		s.printLines(commands...)
		return
	}
	for _, command := range commands {
		output, err := exec.CommandContext(ctx, "sh", "-c", command).CombinedOutput()
		if err != nil {
			s.printError(fmt.Errorf("%q failed, so run it yourself: %w: %s",
				command, err, strings.TrimSpace(string(output))))
			return
		}
	}
	s.printLines("Done.")
}
