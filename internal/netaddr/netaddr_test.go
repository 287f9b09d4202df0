package netaddr

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/wire/diag"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		" 203.0.113.7:1 ":            "203.0.113.7:1",
		"[2001:db8::7]:65535":        "[2001:db8::7]:65535",
		"arcade.example:050":         "arcade.example:50",
		"2001:db8::7:50200":          string(InvalidAddress),
		"2001:db8::7":                "[2001:db8::7]:9",
		"[2001:db8::7]":              "[2001:db8::7]:9",
		"203.0.113.7":                "203.0.113.7:9",
		"203.0.113":                  string(InvalidAddress),
		"50200":                      string(InvalidAddress),
		"arcade.example":             "arcade.example:9",
		"http://arcade.example":      string(InvalidAddress),
		"udp://arcade.example:50200": string(InvalidAddress),
		"arcade.example:65536":       string(InvalidAddress),
		"arcade.example:0":           string(NotDialable),
		"0.0.0.0:1":                  string(NotDialable),
		":1":                         string(NotDialable),
	} {
		if got, err := Parse(text, 9); err == nil && got.String() != want || err != nil &&
			!errors.Is(err, diag.Kind(want)) {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestParseListen(t *testing.T) {
	for text, want := range map[string]string{
		"8080": "127.0.0.1:8080", " :8080 ": "127.0.0.1:8080", "0.0.0.0:0": "0.0.0.0:0", "[::1]:80": "[::1]:80",
		"hub.example:80": "hub.example:80", "": "", "65536": "", "127.0.0.1": "", "http://hub.example:80": "",
	} {
		if got, err := ParseListen(text, "127.0.0.1"); (err != nil) != (want == "") || err == nil &&
			got.String() != want {
			t.Errorf("%q: got %v (%v), want %q", text, got, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("[fe80::1%eth0]:50200")
	f.Fuzz(func(t *testing.T, text string) {
		if a, err := Parse(text, 9); err == nil {
			if again, err := Parse(a.String(), 9); again != a {
				t.Errorf("%q came back as %q, %v", a, again, err)
			}
		}
	})
}

func TestTargetFollowsTheName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := make(chan string, 1)
		target := NewTarget(Address{"arcade.example", 1},
			func(context.Context, string, string) (addrs []netip.Addr, err error) {
				for word := range strings.FieldsSeq(<-answers) {
					addrs = append(addrs, netip.MustParseAddr(word))
				}
				if addrs == nil {
					err = errors.New("no such host")
				}
				return addrs, err
			})
		for i, step := range []struct {
			answer string
			stay   bool
			want   string
		}{
			{"", false, "invalid AddrPort"},
			{"2001:db8::1 ::ffff:10.0.0.1", false, "10.0.0.1:1"},
			{"10.0.0.1 2001:db8::1", false, "[2001:db8::1]:1"},
			{"10.0.0.1 2001:db8::1", true, "[2001:db8::1]:1"},
			{"", false, "10.0.0.1:1"},
			{"hangs", true, "10.0.0.1:1"},
			{"10.0.0.2", true, "10.0.0.2:1"},
		} {
			if step.answer != "hangs" {
				answers <- step.answer
			}
			start := time.Now()
			if got, err := target.Next(t.Context(), step.stay); got.String() != step.want ||
				got.IsValid() != (err == nil) || time.Since(start) > refreshTimeout {
				t.Fatalf("step %d: got %v, %v after %v; want %s", i, got, err, time.Since(start), step.want)
			}
		}
	})
}

func TestTargetIsNeverACabinet(t *testing.T) {
	lookup := func(context.Context, string, string) ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr("192.168.172.11")}, nil
	}
	for address, want := range map[Address]bool{
		{"192.168.172.11", 50100}: false, {"cab.example", 50103}: false,
		{"192.168.172.11", 50200}: true, {"203.0.113.7", 50100}: true,
	} {
		got, err := NewTarget(address, lookup).Next(t.Context(), false)
		if got.IsValid() != want || (err == nil) != want {
			t.Errorf("%v gave %v, %v", address, got, err)
		}
	}
}

func TestLimiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := NewLimiter(1, 2)
		for i, step := range []struct {
			from string
			want bool
		}{{"2001:db8::1", true}, {"2001:db8::2", true}, {"2001:db8::3", false}, {"10.0.0.1", true},
			{"10.0.0.2", true}, {"10.0.0.3", false}} {
			if got := limiter.Allow(netip.MustParseAddr(step.from)); got != step.want {
				t.Errorf("step %d: got %v", i, got)
			}
		}
	})
}
