//go:build !linux

package lan

import "net"

// optimizeTCP returns conn unchanged. Only Linux has cheaper reads and writes.
func optimizeTCP(conn *net.TCPConn) net.Conn { return conn }
