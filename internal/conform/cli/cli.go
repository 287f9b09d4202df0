// Package cli runs the conform command.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/conform"
	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/internal/daemon"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// InteractiveTimeout is the default timeout when a person drives the target.
const InteractiveTimeout = 5 * time.Minute

// Options are the settings of the conform command.
type Options struct {
	Role     conform.Role
	LANs     []lan.Spec
	Target   netip.Addr
	Framing  config.Framing
	Versions wire.Versions
	Music    int32
	// Command starts the target, through the shell. Without it a person does.
	Command string
	Timeout time.Duration
	// AssumeFraming allows sending to a silent target that has not proved Framing.
	AssumeFraming bool

	List, FailFast        bool
	CaseNames             []string
	JUnitFile, RecordFile string
}

// Run runs the cases and writes the report. It returns [console.ErrReported] if a case
// fails, and any other error if the suite could not run.
func Run(ctx context.Context, out *console.Console, options Options) error {
	cases, err := options.selectCases()
	if err != nil {
		return err
	}
	if options.List {
		return writeList(out, cases)
	}
	suite, err := options.newSuiteConfig(ctx)
	if err != nil {
		return err
	}
	files, err := daemon.OpenTestFiles(options.JUnitFile, options.RecordFile, out.Logger())
	if err != nil {
		return err
	}
	suite.Tap = func(network lan.Network) lan.Network { return files.Recorder.Tap("conform", network) }

	r, err := options.runCases(ctx, out, suite, cases)
	err = errors.Join(err, files.Finish(r.writeJUnit))
	if out.JSON {
		err = errors.Join(err, text.WriteJSON(out.Stdout, r))
	}
	if err == nil && !r.OK {
		return console.ErrReported
	}
	return err
}

// runCases returns the results so far even with an error.
func (o *Options) runCases(
	ctx context.Context, out *console.Console, suite conform.Config, cases []conform.Case,
) (*report, error) {
	progress := out.Stdout
	if out.JSON {
		progress = out.Stderr
	}
	suite.Prompt = func(instruction string) { fmt.Fprintf(progress, "      > %s\n", instruction) }
	r, start := &report{Version: reportVersion, Role: o.Role, Target: o.Target}, time.Now()
	fmt.Fprintf(progress, "Testing %v as %s in %s, after listening for other cabs for %v.\n",
		o.Target, o.Role, text.FormatCount(len(cases), "case"), conform.ListenDuration)
	err := conform.Listen(ctx, suite)
	for index, c := range cases {
		if err != nil || o.FailFast && r.Failed > 0 {
			break
		}
		position := fmt.Sprintf("%2d/%d", index+1, len(cases))
		if suite.Start == nil {
			fmt.Fprintf(progress, "%s %s: %s\n", position, c.Name, c.Rule)
		}
		var result conform.Result
		result, err = conform.Run(ctx, suite, c)
		if err == nil {
			r.add(result)
			writeResult(progress, position, result)
		}
	}
	r.Seconds, r.OK = time.Since(start).Seconds(), err == nil && r.Failed == 0
	if err != nil {
		err = addAdvice(err)
		r.Error = config.Origins(nil).Explain(err)
		return r, err
	}
	fmt.Fprintln(progress, r.summarize())
	return r, nil
}

// addAdvice names the settings that an error of the suite calls into question.
func addAdvice(err error) error {
	if errors.Is(err, conform.ErrOtherCab) {
		return fmt.Errorf("%w, and the suite runs only alone with its target. "+
			"Use loopback, or a LAN without that cab. "+
			"If it is the implementation, bind its sockets to the address of --target", err)
	}
	if errors.Is(err, conform.ErrTargetRunning) {
		return fmt.Errorf("%w. Stop it, or leave out --run to test it as it is", err)
	}
	if errors.Is(err, conform.ErrOtherFraming) {
		return fmt.Errorf("%w. Nothing was sent. Correct --plain or --key-file", err)
	}
	if errors.Is(err, conform.ErrUnprovenFraming) {
		return fmt.Errorf("%w. Nothing was sent. If it cannot recruit, and is no cabinet, give --assume-framing", err)
	}
	return err
}

func (o *Options) selectCases() (cases []conform.Case, err error) {
	if o.Role == "" && !o.List {
		return nil, config.NewError("--role is required: host, guest, parent or child, as the implementation is",
			"role")
	}
	var names []string
	for _, role := range conform.Roles() {
		if o.Role == "" || o.Role == role {
			cases = append(cases, conform.Cases(role)...)
		}
	}
	for _, c := range cases {
		names = append(names, c.Name)
	}
	for _, name := range o.CaseNames {
		if !slices.Contains(names, name) {
			return nil, config.NewError(fmt.Sprintf("--case %q is not one of %s", name, strings.Join(names, ", ")),
				"case")
		}
	}
	isExcluded := func(c conform.Case) bool { return len(o.CaseNames) > 0 && !slices.Contains(o.CaseNames, c.Name) }
	return slices.DeleteFunc(cases, isExcluded), nil
}

// needsProof reports whether the cases would send first to a target that may be a game.
// A process that the suite starts on loopback for one case cannot stay jammed.
func (o *Options) needsProof() bool {
	isOwnProcess := o.Command != "" && o.Target.IsLoopback()
	return o.Role.IsSilent() && !isOwnProcess && !o.AssumeFraming
}

func (o *Options) validate() error {
	switch {
	case len(o.LANs) == 0:
		return config.NewMissingLANError()
	case !o.Target.IsValid():
		return config.NewError("--target is required: the address of the implementation under test", "target")
	case !o.Framing.IsSet():
		return config.ErrNoFraming
	case o.Role.IsSilent() && o.Versions == wire.Versions{}:
		return config.NewError(fmt.Sprintf("give --rom-version and --data-version: a %s sends nothing until "+
			"it receives a frame of its own versions", o.Role), "rom-version", "data-version")
	case o.Role == conform.Guest && o.Music == 0 && o.Command == "" && !o.Target.IsLoopback():
		return config.NewError("give --music with a song that the target has: a recruit for another can crash a game",
			"music")
	case o.needsProof() && o.Command != "":
		return config.NewError(fmt.Sprintf("give --assume-framing if no cabinet is at %v: a %s cannot prove "+
			"its framing before the suite sends, and a wrong one jams a cabinet", o.Target, o.Role), "assume-framing")
	case o.Timeout < 0:
		return config.NewError(fmt.Sprintf("--timeout is %v, expected a positive time", o.Timeout), "timeout")
	}
	return config.ValidateVersions(o.Versions)
}

func (o *Options) newSuiteConfig(ctx context.Context) (conform.Config, error) {
	suite := conform.Config{
		Target: o.Target, Codec: wire.Codec{Versions: o.Versions}, Music: cmp.Or(o.Music, conform.DefaultMusic),
		Timeout: cmp.Or(o.Timeout, InteractiveTimeout), NeedsProof: o.needsProof(),
	}
	if o.Command != "" {
		suite.Timeout = cmp.Or(o.Timeout, conform.DefaultTimeout)
		suite.Start = func() (conform.Instance, error) { return startProcess(o.Command) }
	}
	err := o.validate()
	if err != nil {
		return suite, err
	}
	suite.Codec.Framing, err = o.Framing.Load(ctx)
	if err != nil {
		return suite, err
	}
	suite.Networks, err = o.openNetworks()
	return suite, err
}

// openNetworks opens each --lan, and on loopback a second address if only one is given.
func (o *Options) openNetworks() (networks []lan.Network, err error) {
	addrs := []netip.Addr{o.Target}
	for _, spec := range o.LANs {
		network, err := lan.Open(spec)
		if err != nil {
			return nil, config.Attribute(err, "lan")
		}
		prefix := network.Prefix()
		switch {
		case slices.Contains(addrs, prefix.Addr()):
			return nil, config.NewError(fmt.Sprintf("%v is given twice: --target and each --lan need an address of "+
				"their own", prefix.Addr()), "lan", "target")
		case !prefix.Contains(o.Target) || o.Target == lan.BroadcastAddr(prefix) || o.Target == prefix.Masked().Addr():
			return nil, config.NewError(fmt.Sprintf("--target %v is not a host of --lan %v", o.Target, prefix),
				"lan", "target")
		}
		networks, addrs = append(networks, network), append(addrs, prefix.Addr())
	}
	if first := networks[0].Prefix(); len(networks) == 1 && first.Addr().IsLoopback() {
		second := first.Addr().Next()
		if second == o.Target {
			second = second.Next()
		}
		if first.Contains(second) && second != lan.BroadcastAddr(first) {
			networks = append(networks, lan.InterfaceOf(networks[0]).WithAddr(second))
		}
	}
	return networks, nil
}
