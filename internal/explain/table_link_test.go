package explain

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/bridge"
	"github.com/partylinkd/partylinkd/internal/bridge/opaque"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// Each error must name the flag or the value that the operator has to change.
func TestLinkAndBridgeErrorsNameTheirInput(t *testing.T) {
	loadSecret := func(content string) error {
		path := filepath.Join(t.TempDir(), "link.secret")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := tunnel.LoadSecret(path)
		return err
	}
	newEndpoint := func(config tunnel.Config) error {
		config.Secret = tunnel.NewSecret()
		_, err := tunnel.New(config)
		return err
	}
	_, mixErr := bridge.New(bridge.Config{LANs: make([]bridge.LAN, 1), Opaque: true, MixVersions: true})
	host := netip.MustParseAddr("192.168.172.12")
	for expected, err := range map[string]error{
		"link.secret":     loadSecret(""),
		`"partylink1-"`:   loadSecret("password"),
		`--site-name: "`:  newEndpoint(tunnel.Config{Name: "a\nb"}),
		`--listen: "x:y"`: newEndpoint(tunnel.Config{Listen: "x:y"}),
		"--mix-versions":  bridge.Final(mixErr),
		"--borrow 192.168.172.12": diag.New(opaque.CannotBorrow,
			diag.Fields{"host": host, "from": "east", "lan": "eth0", "conflict": "bridge_address"}),
		"eth0: in use": diag.Wrap(opaque.CannotBorrow, errors.New("in use"), diag.Fields{"host": host, "lan": "eth0"}),
	} {
		actual := Error(err)
		if !strings.Contains(actual, expected) || strings.Contains(actual, "<no value>") {
			t.Errorf("Error returned %q, expected it to contain %q", actual, expected)
		}
	}
}
