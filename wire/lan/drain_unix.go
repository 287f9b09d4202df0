//go:build unix

package lan

import "golang.org/x/sys/unix"

// isReadable peeks at the socket. poll(2) would also report a datagram with a bad
// checksum, which the next read discards before it blocks.
func isReadable(fd uintptr) bool {
	_, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
	return err == nil
}
