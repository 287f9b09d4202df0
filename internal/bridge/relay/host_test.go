package relay

import (
	"io"
	"net"
	"testing"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
)

// A cabinet ignores a FIN, and would keep the member until a heartbeat failed.
func TestAHostReadsTheGoodbyeAndThenAReset(t *testing.T) {
	listener := test.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	conn := resetOnClose(test.Must(net.Dial("tcp", listener.Addr().String())))
	host := test.Must(listener.Accept())
	defer host.Close()
	session := transport.StartSession(conn, transport.SessionConfig{
		Codec: wire.Codec{Framing: wire.Plain()}, Drops: drops.New(zerolog.Nop()),
	})
	session.Send(&wire.ClientState{State: wire.StateWait})
	session.Close()
	defer session.Wait()
	if goodbye, err := io.ReadAll(host); len(goodbye) == 0 || err == nil {
		t.Errorf("the host reads %q and then %v, want a frame and a reset", goodbye, err)
	}
}
