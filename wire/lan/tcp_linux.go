package lan

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A rawTCPConn reads and writes without notifying the Go runtime, whose monitor thread
// would wake for each system call. The socket is non-blocking, so no call can block.
type rawTCPConn struct {
	*net.TCPConn
	raw     syscall.RawConn
	writeMu sync.Mutex // keeps the parts of one Write together
}

// optimizeTCP returns conn with reads and writes that take less CPU.
func optimizeTCP(conn *net.TCPConn) net.Conn {
	raw, err := conn.SyscallConn()
	if err != nil {
		return conn
	}
	return &rawTCPConn{TCPConn: conn, raw: raw}
}

// transfer makes the system call trap once it would not block. poll is raw.Read or raw.Write.
func (c *rawTCPConn) transfer(op string, poll func(func(uintptr) bool) error, trap uintptr, buf []byte) (int, error) {
	var size uintptr
	var errno syscall.Errno
	err := poll(func(fd uintptr) (isDone bool) {
		errno = unix.EINTR
		for errno == unix.EINTR {
			size, _, errno = unix.RawSyscall(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(buf))), uintptr(len(buf)))
		}
		return errno != unix.EAGAIN
	})
	switch {
	case err != nil:
		return 0, err
	case errno != 0:
		err = os.NewSyscallError(op, errno)
		return 0, &net.OpError{Op: op, Net: "tcp4", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
	}
	return int(size), nil
}

func (c *rawTCPConn) Read(buf []byte) (int, error) {
	if len(buf) == 0 {
		return 0, nil
	}
	size, err := c.transfer("read", c.raw.Read, unix.SYS_READ, buf)
	if size == 0 && err == nil {
		return 0, io.EOF
	}
	return size, err
}

func (c *rawTCPConn) Write(buf []byte) (written int, err error) {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	for written < len(buf) && err == nil {
		var size int
		size, err = c.transfer("write", c.raw.Write, unix.SYS_WRITE, buf[written:])
		written += size
	}
	return written, err
}
