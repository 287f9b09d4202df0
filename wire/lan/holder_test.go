package lan

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/wire/diag"
)

func TestTheGameKeepsItsPortsOnWindows(t *testing.T) {
	for _, tt := range []struct {
		name, own, bound, sources string
		refused                   bool
	}{
		{"beside the game", "192.168.172.11/24", "0.0.0.0:53 0.0.0.0:50100", "192.168.172.11", true},
		{"with no game", "192.168.172.11/24", "0.0.0.0:53", "192.168.172.11", false},
		{"beside a holder of another port", "192.168.172.11/24", "0.0.0.0:50101", "192.168.172.11", false},
		{"beside our own socket", "192.168.172.11/24", "192.168.172.11:50100", "192.168.172.11", false},
		{"on a second address", "192.168.172.50/24", "0.0.0.0:50100", "192.168.172.11 192.168.172.50", false},
		{"on one with SkipAsSource", "192.168.172.5/24", "0.0.0.0:50100", "192.168.172.11", false},
		{"on the first of two", "192.168.172.11/24", "0.0.0.0:50100", "192.168.172.11 192.168.172.50", true},
		{"after another subnet's", "192.168.172.11/24", "0.0.0.0:50100", "169.254.1.1 192.168.172.11", true},
		{"with no source in the subnet", "192.168.172.50/24", "0.0.0.0:50100", "10.0.0.1", false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var state socketState
			for at := range strings.FieldsSeq(tt.bound) {
				state.bound = append(state.bound, netip.MustParseAddrPort(at))
			}
			for addr := range strings.FieldsSeq(tt.sources) {
				state.sources = append(state.sources, netip.MustParseAddr(addr))
			}
			err := state.check(Attachment{Name: "Ethernet", Index: 7, Prefix: netip.MustParsePrefix(tt.own)}, 50100)
			d, rejected := errors.AsType[*diag.Diagnostic](err)
			if rejected != tt.refused ||
				rejected && (d.Fields["interface_index"] != 7 || d.Fields["prefix_length"] != 24) {
				t.Errorf("got %v, expected rejected = %v", err, tt.refused)
			}
		})
	}
}
