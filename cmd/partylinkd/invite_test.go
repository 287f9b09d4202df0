package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/invite"
	"github.com/partylinkd/partylinkd/internal/statefile"
	"github.com/partylinkd/partylinkd/internal/test"
)

const sampleInvitePath = "../../testdata/format1/friends.invite"

func TestInviteReadsBridgeConfig(t *testing.T) {
	t.Chdir(t.TempDir())
	_, secret, _ := runForUsage(t, "secret")
	os.WriteFile("link.secret", []byte(secret), 0o600)
	os.WriteFile("bridge.toml", []byte("lan = 'eth9'\nkey_file = 'missing'\nlog-file = 'bridge.log'\n"+
		"secret-file = 'link.secret'\nvia = 'hub.example'"), 0o600)
	status, stdout, stderr := runForUsage(t, "invite --config bridge.toml --peer arcade.example")
	if status != 0 || strings.Count(stdout, "\n") != 1 || stderr == "" {
		t.Fatalf("status %d, stdout %q, stderr %q; expected one line and a warning", status, stdout, stderr)
	}
	group := test.Must(invite.Parse(stdout))
	if group.Secret.Reveal() != strings.TrimSpace(secret) ||
		!slices.Equal(slices.Concat(group.Via, group.Peers), []string{"hub.example", "arcade.example"}) {
		t.Errorf("the invite is %v", group)
	}
	if _, err := os.Stat("bridge.log"); err == nil {
		t.Error("invite opened the bridge's log")
	}
}

func TestCredentialInSettingIsRejectedUnquoted(t *testing.T) {
	_, secret, _ := runForUsage(t, "secret")
	line := string(test.Must(os.ReadFile(sampleInvitePath)))
	token := string(test.Must(os.ReadFile("../../testdata/format1/control.token")))
	t.Chdir(t.TempDir())
	for _, credential := range strings.Fields(line + secret + strings.ToUpper(secret) + token) {
		expectRejection := func(args string) {
			t.Helper()
			status, stdout, stderr := runForUsage(t, args)
			if status != 1 || !strings.Contains(stderr, config.ErrCredential.Error()) ||
				strings.Contains(stdout+stderr, credential[20:40]) {
				t.Errorf("%s: status %d, stderr %q", args, status, stderr)
			}
		}
		for _, prefix := range []string{"", "setup ", "bridge --invite-file=", "bridge --control-token-file "} {
			expectRejection(prefix + credential)
		}
		for _, key := range []string{"secret-file", "invite-file", "control-token-file", "site-name", "via"} {
			os.WriteFile("bridge.toml", []byte(key+" = '"+credential+"'"), 0o600)
			expectRejection("bridge --config bridge.toml")
		}
		for _, variable := range []string{"PARTYLINKD_CONFIG", "PARTYLINKD_SECRET_FILE"} {
			t.Setenv(variable, credential)
			expectRejection("bridge")
			t.Setenv(variable, "")
		}
	}
	for _, path := range []string{"partylink1-friends.secret", "partylink-control1-bridge.token", "partyinvite1-a.txt"} {
		if config.ContainsCredential(path) {
			t.Errorf("the path %q is rejected", path)
		}
	}
}

func TestDoubleClickRunsSetupThenSavedConfig(t *testing.T) {
	for _, variable := range []string{"XDG_CONFIG_HOME", "HOME", "AppData"} {
		t.Setenv(variable, t.TempDir())
	}
	if args := selectDoubleClickArgs(); !slices.Equal(args, []string{"setup"}) {
		t.Errorf("the first arguments are %q", args)
	}
	path := filepath.Join(test.Must(os.UserConfigDir()), "partylinkd", "bridge.toml")
	statefile.Write(path, nil)
	if args := selectDoubleClickArgs(); !slices.Equal(args, []string{"bridge", "--config", path}) {
		t.Errorf("the later arguments are %q", args)
	}
}
