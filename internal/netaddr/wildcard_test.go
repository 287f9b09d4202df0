package netaddr

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
)

func TestCheckWildcardQueriesOnlyReservedDomain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const host = "hub.example"
		target := NewTarget(Address{Host: host}, func(_ context.Context, _, name string) ([]netip.Addr, error) {
			if name != host && !strings.HasSuffix(name, ".test.") {
				t.Errorf("looked up %q", name)
			}
			return []netip.Addr{netip.MustParseAddr("198.51.100.9")}, nil
		})
		target.Resolve(t.Context())
		if err := target.CheckWildcard(t.Context()); !errors.Is(err, DNSWildcard) {
			t.Errorf("error %v, expected %v", err, DNSWildcard)
		}
	})
}
