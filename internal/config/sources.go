package config

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/partylinkd/partylinkd/internal/config/tomlfile"
	"github.com/partylinkd/partylinkd/internal/input"
)

const variablePrefix = "partylinkd-" // as folded

// add appends text to the values of flag. It splits the text of a list at commas.
func (l layer) add(flag *Flag, text, origin string) {
	if !flag.IsList {
		l[flag.Name] = append(l[flag.Name], value{text, origin})
		return
	}
	for item := range strings.SplitSeq(text, ",") {
		l[flag.Name] = append(l[flag.Name], value{strings.TrimSpace(item), origin})
	}
}

// parseVariable splits a NAME=VALUE pair, and returns the flag name that it refers to.
// ok is false for an empty variable, and for one without the prefix.
func parseVariable(pair string) (variable, name, text string, ok bool) {
	variable, text, _ = strings.Cut(pair, "=")
	name, ok = strings.CutPrefix(tomlfile.Fold(variable), variablePrefix)
	return variable, name, text, ok && text != ""
}

// readVariables skips the variables of other commands, since they share one environment.
func (s *Schema) readVariables(environ []string) layer {
	variables := make(layer)
	for _, pair := range environ {
		variable, name, text, ok := parseVariable(pair)
		flag := s.findFlag(name)
		if ok && flag != nil {
			variables.add(flag, strings.TrimSpace(text), variable)
		}
	}
	return variables
}

func (s *Schema) readFallbacks(environ []string) layer {
	fallbacks := make(layer)
	for _, pair := range environ {
		variable, text, _ := strings.Cut(pair, "=")
		for _, flag := range s.Flags {
			if variable != "" && variable == flag.fallbackVariable && text != "" {
				fallbacks.add(&flag, text, variable)
			}
		}
	}
	return fallbacks
}

// FindUnknownVariables returns the PARTYLINKD_* variables that match no flag of any
// schema. They are not errors, because container platforms generate such names.
func FindUnknownVariables(environ []string, schemas []*Schema) (unknown []string) {
	for _, pair := range environ {
		variable, name, _, ok := parseVariable(pair)
		if ok && !slices.ContainsFunc(schemas, func(s *Schema) bool { return s.findFlag(name) != nil }) {
			unknown = append(unknown, variable)
		}
	}
	return unknown
}

func (s *Schema) readFile(ctx context.Context, path string) (layer, error) {
	if ContainsCredential(path) {
		return nil, fmt.Errorf("config file: %w", ErrCredential)
	}
	root, err := input.Load(ctx, path, tomlfile.Read)
	if err != nil {
		return nil, fmt.Errorf("config file: %w", err)
	}
	file, err := s.readTable(root, filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("config file: %w", err)
	}
	return file, nil
}

// readTable resolves relative paths against directory.
func (s *Schema) readTable(table *tomlfile.Value, directory string) (layer, error) {
	var keys []string
	for _, flag := range s.Flags {
		if flag.Name != fileFlagName {
			keys = append(keys, flag.Name)
		}
	}
	fields, err := table.Fields(append(keys, s.IgnoredKeys...))
	if err != nil {
		return nil, err
	}
	file := make(layer)
	for _, flag := range s.Flags {
		field := fields[flag.Name]
		if field == nil {
			continue
		}
		items := field.Items()
		if len(items) != 1 && !flag.IsList {
			items = []*tomlfile.Value{field} // Text rejects it
		}
		for _, item := range items {
			text, err := item.Text()
			if err == nil && flag.IsPath {
				text, err = resolvePath(directory, text, item.Place())
			}
			if err != nil {
				return nil, err
			}
			file.add(&flag, text, item.Place())
		}
	}
	return file, nil
}

func resolvePath(directory, path, origin string) (string, error) {
	switch {
	case strings.ContainsFunc(path, unicode.IsControl):
		return "", fmt.Errorf(`%s: in double quotes a backslash begins an escape: `+
			`put the path in single quotes, like 'C:\temp\key.toml'`, origin)
	case path == "" || path == "-" || filepath.IsAbs(path):
		return path, nil
	}
	return filepath.Join(directory, path), nil
}
