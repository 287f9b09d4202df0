package daemon

import (
	"testing"

	"github.com/partylinkd/partylinkd/internal/wlproto"
)

func TestHubAddresses(t *testing.T) {
	for text, expected := range map[string]string{
		"20100": ":20100", " :20100 ": ":20100", "[::1]:80": "[::1]:80", "hub.example:80": "hub.example:80",
		"": "", "65536": "", "127.0.0.1": "", "http://hub.example:80": "",
	} {
		if actual, err := ParseHubAddr(text); (err != nil) != (expected == "") || err == nil && actual != expected {
			t.Errorf("%q: actual %v (%v), expected %q", text, actual, err, expected)
		}
	}
}

func TestHubRelayHost(t *testing.T) {
	for text, expected := range map[string]wlproto.Info{
		"":                  {},
		" relay.example ":   {RelayHost: "relay.example"},
		"203.0.113.7:30101": {RelayHost: "203.0.113.7", RelayPort: 30101},
		"2001:db8::1":       {RelayHost: "2001:db8::1"},
		"[2001:db8::1]:7":   {RelayHost: "2001:db8::1", RelayPort: 7},
	} {
		if actual, err := ParseRelayHost(text); err != nil || actual != expected {
			t.Errorf("%q: actual %v (%v), expected %v", text, actual, err, expected)
		}
	}
	for _, text := range []string{"http://relay.example", "relay.example/", "relay.example:65536", "a b"} {
		if actual, err := ParseRelayHost(text); err == nil {
			t.Errorf("%q was read as %v", text, actual)
		}
	}
}
