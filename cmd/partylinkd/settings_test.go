package main

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/internal/tunnel"
)

// findRejectedSettings runs a command line whose context has already ended, so that a
// valid command stops at once. It returns the settings that its error names.
func findRejectedSettings(t *testing.T, line string) ([]string, config.Origins) {
	t.Setenv("STATE_DIRECTORY", t.TempDir())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	origins, err := dispatch(ctx, strings.Fields(line), &console.Console{Stdout: io.Discard, Stderr: io.Discard})
	if invalid, ok := errors.AsType[*config.ValueError](err); ok {
		return []string{invalid.Name}, origins
	}
	if conflict, ok := errors.AsType[*config.SettingError](err); ok {
		return conflict.Names, origins
	}
	if err != nil {
		t.Errorf("%s: error names no setting: %v", line, err)
	}
	return nil, origins
}

func TestCabRejectsIneffectiveFlags(t *testing.T) {
	for flags, expected := range map[string][]string{
		"--role host":                                    {"role", "music"},
		"--role host --music 1 --partner ALICE":          {"partner", "role"},
		"--role join --seats 1 --name2 BOB":              {"name2", "seats"},
		"--role join --replay-player BOB":                {"replay-player"},
		"--role join --replay no-such-file":              {"replay"},
		"--role join --difficulty hard":                  {"difficulty"},
		"--role join --key-file k":                       {"key-file", "plain"},
		"--role join --rom-version 1.55.00":              {"rom-version", "data-version"},
		"--role join --difficulty Re:MASTER --target -1": nil,
		"--role host --music 1 --partner any":            nil,
		"--role join --seats 2 --name2 BOB":              nil,
	} {
		actual, _ := findRejectedSettings(t, "cab --lan no-such-adapter --plain "+flags)
		if !slices.Equal(actual, expected) {
			t.Errorf("%s: rejected %q, expected %q", flags, actual, expected)
		}
	}
}

func TestChildFlagValidation(t *testing.T) {
	for _, command := range []string{"cab --role idle", "bridge"} {
		for flags, isValid := range map[string]bool{
			"--stand-in --child 127.0.0.11 --child 127.0.0.12/8": true,
			"--stand-in=false --child 127.0.0.11":                true,
			"--child 127.0.0.11":                                 false,
			"--stand-in --child ADDRESS":                         false,
			"--stand-in --child ::1":                             false,
			"--stand-in --child 127.255.255.255":                 false,
			"--stand-in --child 127.0.0.50":                      false,
		} {
			rejected, _ := findRejectedSettings(t, command+" --lan 127.0.0.50/8 --plain "+flags)
			if slices.Contains(rejected, "child") == isValid {
				t.Errorf("%s %s: rejected %q", command, flags, rejected)
			}
		}
	}
}

func TestInvalidLinkSettingNamesItsLine(t *testing.T) {
	t.Chdir(t.TempDir())
	os.WriteFile("link.secret", []byte(tunnel.NewSecret().Reveal()), 0o600)
	const secret = "\nsecret-file = 'link.secret'"
	for name, rest := range map[string]string{
		"listen": "'bad'" + secret, "peer": "['bad:port']" + secret, "via": "'bad:port'" + secret,
		"site-name":   "'" + strings.Repeat("n", 65) + "'\nlisten = '127.0.0.1:0'" + secret,
		"secret-file": "'bad'\nlisten = '127.0.0.1:0'",
	} {
		os.WriteFile("c.toml", []byte("plain = true\n"+name+" = "+rest), 0o600)
		rejected, origins := findRejectedSettings(t, "bridge --lan 127.0.0.1/8 --config c.toml")
		if !slices.Equal(rejected, []string{name}) || !slices.Equal(origins[name], []string{"c.toml, line 2"}) {
			t.Errorf("%s: rejected %q, origins %q", name, rejected, origins)
		}
	}
}
