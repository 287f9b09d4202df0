package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/internal/daemon"
)

// A command binds flags to an options struct, and makes one call with it.
type command struct {
	config.Schema
	usage, description string
	// operands receives the operands, if the command takes any.
	operands *[]string
	output   console.Options
	run      runFunc
}

type runFunc func(context.Context, *console.Console) error

// bindOptions returns a runFunc that calls run with the loaded options.
func bindOptions[T any](options *T, run func(context.Context, *console.Console, T) error) runFunc {
	return func(ctx context.Context, out *console.Console) error { return run(ctx, out, *options) }
}

// newCommands returns every command, with new options structs.
func newCommands() []*command {
	commands := []*command{
		newDemoCommand(), newCabCommand(), newBridgeCommand(new(daemon.BridgeOptions)), newSecretCommand(),
		newHubCommand(), newScanCommand(), newDecodeCommand(), newSimCommand(), newHistoryCommand(), newSongsCommand(),
		newConformCommand(),
	}
	for _, c := range commands {
		c.addCommonFlags()
	}
	// These have no log.
	return slices.Concat([]*command{newSetupCommand(), newInviteCommand()}, commands, []*command{newCompletionCommand()})
}

// addCommonFlags adds the flags of every command that takes configuration.
func (c *command) addCommonFlags() {
	c.Flags = append(c.Flags,
		config.FileFlag(),
		config.Parsed(&c.output.LogLevel, "log-level", "the least `LEVEL` to log: debug, info, warn or error",
			console.ParseLevel).WithDefault("info"),
		config.Path(&c.output.LogFile, "log-file", "append the log to `FILE`, in place of stderr"),
	)
}

// dispatch runs the command that args name. origins has the sources of its settings.
func dispatch(ctx context.Context, args []string, out *console.Console) (origins config.Origins, err error) {
	if slices.ContainsFunc(args, config.ContainsCredential) { // before any error can quote it
		return nil, config.ErrCredential
	}
	commands := newCommands()
	warnOfUnknownVariables(out.Stderr, commands)
	if len(args) > 0 && args[0] == "help" {
		args = append(slices.Clone(args[1:]), "--help")
	}
	if len(args) == 0 || isHelpFlag(args[0]) {
		return nil, printHelp(out.Stdout, commands, "--help")
	}
	if slices.Contains([]string{"-v", "-version", "--version", "version"}, args[0]) {
		return nil, printHelp(out.Stdout, commands, "--version")
	}
	c, err := findCommand(commands, args[0])
	if err != nil {
		return nil, err
	}
	index := slices.IndexFunc(args, func(arg string) bool { return isHelpFlag(arg) || arg == "--" })
	if index >= 0 && args[index] != "--" {
		return nil, printHelp(out.Stdout, commands, c.Name, "--help")
	}
	operands, origins, err := c.Load(ctx, args[1:], os.Environ())
	if err != nil {
		return nil, err
	}
	if c.operands != nil {
		*c.operands = operands
	}
	out.Options = c.output
	return origins, out.Run(ctx, func(ctx context.Context) error { return c.run(ctx, out) })
}

func findCommand(commands []*command, name string) (*command, error) {
	var names []string
	for _, c := range commands {
		if c.Name == name {
			return c, nil
		}
		names = append(names, c.Name)
	}
	problem := fmt.Sprintf("unknown command %q", name)
	if strings.HasPrefix(name, "-") {
		problem = "the command comes first, and its flags after it"
	}
	return nil, fmt.Errorf("%s. The commands are %s. See 'partylinkd --help'", problem, strings.Join(names, ", "))
}

func warnOfUnknownVariables(stderr io.Writer, commands []*command) {
	var schemas []*config.Schema
	for _, c := range commands {
		schemas = append(schemas, &c.Schema)
	}
	for _, variable := range config.FindUnknownVariables(os.Environ(), schemas) {
		fmt.Fprintf(stderr, "partylinkd: ignoring %q, which matches no flag of any command: check its spelling\n",
			variable)
	}
}
