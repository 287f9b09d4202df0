//go:build !linux

package hub

import (
	"net"

	"github.com/partylinkd/partylinkd/internal/task"
)

// A poller has nothing to do where every socket is plain.
type poller struct{}

func (poller) start(*task.Group, net.Listener) {}
func (poller) socket(conn net.Conn) socket     { return plainSocket{conn} }
