package main

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/daemon"
	"github.com/partylinkd/partylinkd/internal/test"
)

func runForUsage(t *testing.T, args string) (status int, stdout, stderr string) {
	var out, errOut bytes.Buffer
	status = run(t.Context(), strings.Fields("partylinkd "+args), strings.NewReader(""), &out, &errOut)
	return status, out.String(), errOut.String()
}

func TestUsageErrorsAreOneLineOnStderr(t *testing.T) {
	cases := map[string]string{
		"bogus":              `unknown command "bogus". The commands are `,
		"help bogus":         `unknown command "bogus"`,
		"--plain cab":        "the command comes first",
		"completion":         "bash, zsh or fish",
		"completion scripts": "bash, zsh or fish",
	}
	for _, command := range newCommands() {
		cases[command.Name+" --bogus"] = "has no flag --bogus"
		if command.Operands == "" {
			cases[command.Name+" stray"] = `unexpected argument "stray"`
		}
		if command.Name != "completion" {
			cases[command.Name+" --config missing.toml"] = "missing.toml"
		}
	}
	for args, expected := range cases {
		status, stdout, stderr := runForUsage(t, args)
		expectedStatus := 1
		if strings.HasPrefix(args, "conform ") { // whose status 1 means a failed case
			expectedStatus = 2
		}
		if status != expectedStatus || stdout != "" || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, expected) {
			t.Errorf("%s: status %d, stdout %q, stderr %q; expected %q", args, status, stdout, stderr, expected)
		}
	}
}

func TestHelpVersionAndCompletionGoToStdout(t *testing.T) {
	cases := map[string]string{
		"": "completion", "help": "completion", "--version": "partylinkd version ",
		"completion bash": "--log-level", "completion zsh": "--log-level=[", "completion fish": "-l log-level -x",
	}
	for _, command := range newCommands() {
		name := command.Name
		cases["help "+name], cases[name+" --bogus -h"] = "partylinkd "+name, "partylinkd "+name
	}
	for args, expected := range cases {
		status, stdout, stderr := runForUsage(t, args)
		if status != 0 || stderr != "" || !strings.Contains(stdout, expected) {
			t.Errorf("%s: status %d, stdout %q, stderr %q; expected %q", args, status, stdout, stderr, expected)
		}
	}
}

// loadCommand loads the settings of a command line without running the command.
func loadCommand(t *testing.T, args, environ []string) (config.Origins, error) {
	_, origins, err := test.Must(findCommand(newCommands(), args[0])).Load(t.Context(), args[1:], environ)
	return origins, err
}

func TestFlagDiscardsExclusiveVariables(t *testing.T) {
	environ := []string{"PARTYLINKD_LAN=eth1", "PARTYLINKD_KEY_FILE=k", "PARTYLINKD_JSON=1"}
	for line, expected := range map[string][]string{
		"sim --worldlink hub":    {"json"},
		"cab --worldlink hub":    {"json"},
		"history --csv":          nil,
		"scan --plain":           {"json", "lan"},
		"bridge --opaque":        {"lan"},
		"bridge --worldlink hub": {"key-file", "lan"},
	} {
		origins, err := loadCommand(t, strings.Fields(line), environ)
		if actual := slices.Sorted(maps.Keys(origins)); err != nil || !slices.Equal(actual, expected) {
			t.Errorf("%s: variables set %q, error %v; expected %q", line, actual, err, expected)
		}
	}
}

func TestBridgeOptionsLoadFromFileAlone(t *testing.T) {
	t.Setenv("PARTYLINKD_LISTEN", ":1")
	path := filepath.Join(t.TempDir(), "bridge.toml")
	os.WriteFile(path, []byte("listen = ':50200'\nsecret-file = 'link.secret'\nlog-level = 'warn'"), 0o600)
	var options daemon.BridgeOptions
	c := newBridgeCommand(&options)
	c.addCommonFlags()
	_, err := c.LoadFile(t.Context(), path)
	if err != nil || options.Link.Listen != ":50200" ||
		options.Link.SecretFile != filepath.Join(filepath.Dir(path), "link.secret") {
		t.Errorf("link options are %+v, error %v", options.Link, err)
	}
}
