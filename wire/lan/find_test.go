package lan

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/wire/diag"
)

func TestFind(t *testing.T) {
	machine := []Attachment{
		{"lo", 1, netip.MustParsePrefix("127.0.0.1/8"), true},
		{"eth0", 2, netip.MustParsePrefix("192.168.1.5/24"), true},
		{"eth0", 2, netip.MustParsePrefix("192.168.1.6/24"), true},
		{"Ethernet 2", 3, netip.MustParsePrefix("192.168.172.50/24"), true},
		{"eth2", 4, netip.MustParsePrefix("192.168.172.50/24"), true},
		{"eth3", 5, netip.MustParsePrefix("10.0.0.1/24"), false},
		{"bare", 6, netip.Prefix{}, true},
		{"vpn", 7, netip.MustParsePrefix("10.8.0.2/32"), true},
		{"auto", 8, netip.MustParsePrefix("169.254.7.7/16"), true},
		{"both", 9, netip.MustParsePrefix("169.254.8.8/16"), true},
		{"both", 9, netip.MustParsePrefix("172.16.5.50/16"), true},
	}
	for text, want := range map[string]string{
		"eth0":                   "eth0 (192.168.1.5/24)",
		" ethernet 2 ":           "Ethernet 2 (192.168.172.50/24)",
		"192.168.1.6/24":         "eth0 (192.168.1.6/24)",
		"192.168.1.0/24":         "eth0 (192.168.1.5/24)",
		"127.0.0.9/8":            "lo (127.0.0.9/8)",
		"192.168.172.50/24%eth2": "eth2 (192.168.172.50/24)",
		"192.168.172.50/24":      string(ErrAmbiguous),
		"192.168.1.7/24":         string(ErrAddressNotFound),
		"bare":                   string(ErrNoIPv4Address),
		"vpn":                    string(ErrNoBroadcast),
		"10.8.0.2/24":            string(ErrNetmaskMismatch),
		"auto":                   string(ErrLinkLocalOnly),
		"169.254.7.7/16":         "auto (169.254.7.7/16)",
		"both":                   "both (172.16.5.50/16)",
		"172.16.5.50/24":         string(ErrNetmaskMismatch),
		"eth3":                   string(ErrInterfaceDown),
		"eth9":                   string(ErrInterfaceDown),
		"":                       "needs an interface",
		"192.168.1.5":            "write it like 192.168.1.5/24",
		"192.168.1":              "not an IPv4 address",
		"fe80::1/64":             "not an IPv4 address",
		"192.168.1.5/32":         "must be 8 to 30",
		"0.0.0.0/0":              "must be 8 to 30",
		"192.168.1.255/24":       "the broadcast address",
	} {
		var found Attachment
		spec, err := ParseSpec(text)
		if err == nil {
			found, err = spec.find(machine)
		}
		got := found.String()
		if err != nil {
			got = err.Error()
		}
		if d, ok := errors.AsType[*diag.Diagnostic](err); ok {
			got = string(d.Kind)
			if errors.Is(err, ErrNotUp) == (d.Kind == ErrAmbiguous) {
				t.Errorf("%q: only an ambiguous LAN is not ErrNotUp, got %v", text, err)
			}
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %s; want %s", text, got, want)
		}
	}
}
