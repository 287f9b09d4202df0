package lan

import (
	"context"
	"errors"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
)

func TestKeepGivesWayToAGameThatStartsLater(t *testing.T) {
	const port = 50199
	own := netip.MustParseAddr("127.77.0.9")
	spec, err := ParseSpec(own.String() + "/8")
	if err != nil {
		t.Fatal(err)
	}
	var reads atomic.Int32
	original := readSocketState
	defer func() { readSocketState = original }()
	readSocketState = func(int) (state socketState, err error) {
		switch reads.Add(1) {
		case 1: // as the port opens
		case 2:
			err = errors.New("the table cannot be read")
		default:
			state = socketState{[]netip.AddrPort{netip.AddrPortFrom(netip.IPv4Unspecified(), port)}, []netip.Addr{own}}
		}
		return state, err
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	opened := false
	err = Keep(ctx, spec, zerolog.Nop(), func(ctx context.Context, network *Interface) error {
		socket, err := network.ListenPacket(port)
		if opened = err == nil; !opened {
			return err
		}
		<-ctx.Done()
		return socket.Close()
	})
	if !opened || err == nil || !errors.Is(err, ErrPortShared) {
		t.Errorf("got %v; the port was opened first: %t", err, opened)
	}
}
