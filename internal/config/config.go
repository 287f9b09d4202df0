// Package config fills a command's options struct from three layers: the command
// line, PARTYLINKD_* variables and a TOML file, in that order of precedence. It also
// validates the settings that several commands share.
package config

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/partylinkd/partylinkd/internal/config/tomlfile"
)

const fileFlagName = "config"

// FileFlag returns --config. A [Schema] without it reads only the command line.
func FileFlag() Flag {
	return Path(new(string), fileFlagName,
		"read flags from the TOML `FILE`. Variables such as PARTYLINKD_LOG_LEVEL win over it, and flags over both")
}

// A Schema describes the settings of one command. Its flags are bound to one options
// struct, so it is loaded once.
type Schema struct {
	// Name is the name of the command.
	Name  string
	Flags []Flag
	// Operands is the help text for the operands, or empty if the command takes none.
	Operands string
	// Alternatives are sets of mutually exclusive flags. A layer that enables one flag
	// of a set discards the whole set from the layers below.
	Alternatives [][]string
	// IgnoredKeys may be in a config file, and have no effect. They let a command read
	// the file of another.
	IgnoredKeys []string
}

// A value is the text that one source gives for a flag.
type value struct {
	text string
	// origin is the variable, or the file and line. It is empty for the command line.
	origin string
}

// A layer holds the values of one source, by flag name.
type layer map[string][]value

// Load stores the settings from args and environ, and from the config file that they
// name, in the bound options. args are the arguments after the command's name.
func (s *Schema) Load(ctx context.Context, args, environ []string) (operands []string, origins Origins, err error) {
	arguments, operands, err := s.parseArguments(args)
	if err != nil {
		return nil, nil, fmt.Errorf("%w. See 'partylinkd %s --help'", err, s.Name)
	}
	var variables, file layer
	if s.findFlag(fileFlagName) != nil {
		variables = s.readVariables(environ)
	}
	paths := slices.Concat(variables[fileFlagName], arguments[fileFlagName])
	if len(paths) > 0 && paths[len(paths)-1].text != "" {
		file, err = s.readFile(ctx, paths[len(paths)-1].text)
		if err != nil {
			return nil, nil, err
		}
	}
	origins, err = s.apply(s.readFallbacks(environ), file, variables, arguments)
	return operands, origins, err
}

// LoadFile stores the settings of the config file at path in the bound options. It
// reads neither arguments nor variables.
func (s *Schema) LoadFile(ctx context.Context, path string) (Origins, error) {
	file, err := s.readFile(ctx, path)
	if err != nil {
		return nil, err
	}
	return s.apply(nil, file)
}

// apply merges layers, lowest precedence first, over fallbacks, and stores the result.
func (s *Schema) apply(fallbacks layer, layers ...layer) (Origins, error) {
	merged := make(layer)
	maps.Copy(merged, fallbacks)
	for _, l := range layers {
		if err := s.validate(l); err != nil {
			return nil, err
		}
		for _, set := range s.Alternatives {
			if slices.ContainsFunc(set, func(name string) bool { return s.isEnabled(l, name) }) {
				maps.DeleteFunc(merged, func(name string, _ []value) bool { return slices.Contains(set, name) })
			}
		}
		maps.Copy(merged, l)
	}
	origins := make(Origins)
	for _, flag := range s.Flags {
		for _, v := range merged[flag.Name] {
			store, err := v.parse(flag)
			if err != nil {
				return nil, err
			}
			store()
			origins.add(flag.Name, v.origin)
		}
	}
	return origins, nil
}

// validate checks the values of l, which a higher layer may override. A list is
// checked only if it applies: one variable may serve commands with different syntaxes.
func (s *Schema) validate(l layer) error {
	for _, flag := range s.Flags {
		if flag.IsList {
			continue
		}
		for _, v := range l[flag.Name] {
			if _, err := v.parse(flag); err != nil {
				return err
			}
		}
	}
	return nil
}

// isEnabled reports whether l gives the flag a value other than empty or false.
func (s *Schema) isEnabled(l layer, name string) bool {
	return slices.ContainsFunc(l[name], func(v value) bool {
		if !s.findFlag(name).IsSwitch {
			return v.text != ""
		}
		enabled, _ := tomlfile.ParseText[bool](v.text) // already validated
		return enabled
	})
}

func (s *Schema) findFlag(name string) *Flag {
	index := slices.IndexFunc(s.Flags, func(flag Flag) bool { return flag.Name == name })
	if index < 0 {
		return nil
	}
	return &s.Flags[index]
}

func (v value) parse(flag Flag) (store func(), err error) {
	if ContainsCredential(v.text) {
		return nil, &ValueError{Name: flag.Name, Origin: v.origin, Err: ErrCredential}
	}
	store, err = flag.parse(v.text)
	if err != nil {
		return nil, &ValueError{Name: flag.Name, Origin: v.origin, Err: err}
	}
	return store, nil
}
