package main

import (
	"io"

	"github.com/urfave/cli/v2"
)

func isHelpFlag(arg string) bool { return arg == "-h" || arg == "-help" || arg == "--help" }

// printHelp prints the help page or the version that request selects, such as
// "cab", "--help".
func printHelp(stdout io.Writer, commands []*command, request ...string) error {
	app := &cli.App{
		Name:      "partylinkd",
		Usage:     "play with, bridge and test maimai DX cabinets over their LAN link",
		UsageText: "partylinkd COMMAND [flags]",
		Description: "Start with 'partylinkd setup', which finds your cabinet and asks the rest.\n" +
			"'partylinkd demo' needs no cabinet and no network.\n" +
			"'partylinkd COMMAND --help' has each command's flags and examples.",
		HideHelpCommand: true, // dispatch handles "help"
		Version:         versionText(),
		Writer:          stdout,
	}
	for _, c := range commands {
		app.Commands = append(app.Commands, &cli.Command{
			Name: c.Name, Usage: c.usage, ArgsUsage: c.Operands, Description: c.description,
			Flags: c.HelpFlags(), HideHelpCommand: true,
		})
	}
	return app.Run(append([]string{app.Name}, request...))
}
