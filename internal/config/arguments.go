package config

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"
)

// parseArguments accepts flags and operands in any order, up to "--". The parser of
// urfave/cli stops at the first operand.
func (s *Schema) parseArguments(args []string) (flags layer, operands []string, err error) {
	flags = make(layer)
	for i := 0; i < len(args); i++ {
		if args[i] == "--" {
			operands = append(operands, args[i+1:]...)
			break
		}
		if args[i] == "-" || !strings.HasPrefix(args[i], "-") {
			operands = append(operands, args[i])
			continue
		}
		name, text, hasText := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		flag := s.findFlag(name)
		switch {
		case flag == nil:
			return nil, nil, s.newUnknownFlagError(name)
		case hasText:
		case flag.IsSwitch:
			text = "true"
		case i+1 == len(args) || strings.HasPrefix(args[i+1], "--"):
			return nil, nil, NewError("--"+name+" needs a value", name)
		default:
			i++
			text = args[i]
		}
		flags.add(flag, text, "")
	}
	if len(operands) > 0 && s.Operands == "" {
		return nil, nil, fmt.Errorf("unexpected argument %q: %s takes only flags, each with at most one value",
			operands[0], s.Name)
	}
	return flags, operands, nil
}

func (s *Schema) newUnknownFlagError(name string) error {
	// SuggestFlag always returns a name, however distant.
	nearest := strings.TrimLeft(cli.SuggestFlag(s.HelpFlags(), cmp.Or(name, "-"), true), "-")
	if len(name) >= 2 && strings.HasPrefix(nearest, strings.ToLower(name[:2])) {
		return fmt.Errorf("%s has no flag --%s; the nearest is --%s", s.Name, name, nearest)
	}
	return fmt.Errorf("%s has no flag --%s", s.Name, name)
}

// HelpFlags describes the flags to urfave/cli, which prints the help.
func (s *Schema) HelpFlags() []cli.Flag {
	flags := make([]cli.Flag, len(s.Flags))
	for i, flag := range s.Flags {
		switch {
		case flag.IsSwitch:
			flags[i] = &cli.BoolFlag{Name: flag.Name, Usage: flag.Usage, DisableDefaultText: true}
		case flag.IsList:
			flags[i] = &cli.StringSliceFlag{Name: flag.Name, Usage: flag.Usage}
		default:
			flags[i] = &cli.StringFlag{Name: flag.Name, Usage: flag.Usage, DefaultText: flag.Default}
		}
	}
	return flags
}
