package bridge

import (
	"errors"
	"testing"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

func TestNewRejectsInvalidConfig(t *testing.T) {
	one, plain := make([]LAN, 1), wire.Plain()
	for expected, config := range map[diag.Kind]Config{
		LANCount:        {LANs: make([]LAN, MaxLANs+1), Framing: plain},
		FramingChoice:   {LANs: one, Framing: plain, Opaque: true},
		OpaqueRequired:  {LANs: one, Framing: plain, Borrow: borrowing(firstCab).Borrow},
		FramingRequired: {LANs: one, Opaque: true, MixVersions: true},
	} {
		if _, err := New(config); !errors.Is(err, expected) {
			t.Errorf("got %v, expected %v", err, expected)
		}
	}
	if _, err := New(Config{LANs: make([]LAN, MaxLANs), Framing: plain}); err != nil {
		t.Error(err)
	}
}
