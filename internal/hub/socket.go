package hub

import (
	"net"
	"sync"

	"github.com/partylinkd/partylinkd/internal/wlproto"
)

// A socket is the cheapest way that a system has to use a relay connection.
type socket interface {
	// startReading passes what arrives to r, one call at a time, from now on.
	startReading(r receiver, workers *sync.WaitGroup) error
	// stopReading must be called before the connection is closed.
	stopReading()
	// tryWrite writes what it can without waiting, for one caller at a time. It
	// leaves errors for an ordinary Write to find.
	tryWrite(data []byte) int
}

// A receiver takes what a socket reads.
type receiver interface {
	// consume reports whether it wants more. The data is valid only during the call.
	consume(data []byte) bool
	fail(error)
}

// A plainSocket works on any connection, with a goroutine of its own.
type plainSocket struct{ conn net.Conn }

func (s plainSocket) startReading(r receiver, workers *sync.WaitGroup) error {
	workers.Go(func() {
		for buf := make([]byte, wlproto.MaxLineLength); ; {
			n, err := s.conn.Read(buf)
			if !r.consume(buf[:n]) {
				return
			}
			if err != nil {
				r.fail(err)
				return
			}
		}
	})
	return nil
}

func (plainSocket) stopReading()        {}
func (plainSocket) tryWrite([]byte) int { return 0 }
