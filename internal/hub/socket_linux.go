package hub

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/partylinkd/partylinkd/internal/task"
)

// sendBuffer bounds what the kernel holds for a client that does not read,
// which it would otherwise let grow to megabytes.
const sendBuffer = 128 << 10

// maxPollLoops is as many as one lock keeps busy.
const maxPollLoops = 8

// A poller reads all relay connections with one goroutine and one buffer for each
// core. A goroutine for each connection costs a stack each, and a second read for
// every line to learn that nothing is left. No call here can block, so they bypass
// the scheduler, which would wake a thread to watch them.
type poller struct {
	loops []*pollLoop
	next  int
}

// start leaves the poller without loops if it can have none, and sockets are then plain.
func (p *poller) start(group *task.Group, listener net.Listener) {
	if _, real := listener.(*net.TCPListener); !real {
		return
	}
	for range min(runtime.GOMAXPROCS(0), maxPollLoops) {
		fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
		if err != nil {
			return
		}
		unix.SetNonblock(fd, true) // which has the runtime's own poller wait for it
		loop := &pollLoop{file: os.NewFile(uintptr(fd), "epoll"), sockets: make(map[int32]*polledSocket)}
		loop.epoll, _ = loop.file.SyscallConn() // it fails only for a nil file
		p.loops = append(p.loops, loop)
		group.Support(loop.run)
	}
}

func (p *poller) socket(conn net.Conn) socket {
	tcp, ok := conn.(*net.TCPConn)
	if !ok || len(p.loops) == 0 {
		return plainSocket{conn}
	}
	tcp.SetWriteBuffer(sendBuffer)
	p.next = (p.next + 1) % len(p.loops)
	s := &polledSocket{loop: p.loops[p.next]}
	s.raw, _ = tcp.SyscallConn() // it fails only for a nil connection
	s.send = s.sendOnce
	return s
}

// A pollLoop reads the sockets of one epoll instance, which is level-triggered.
type pollLoop struct {
	file  *os.File
	epoll syscall.RawConn

	mu      sync.Mutex              // held during a read, so that no descriptor is closed and reused under it
	sockets map[int32]*polledSocket // by descriptor

	events [64]unix.EpollEvent
	buf    [32 << 10]byte
}

// run stays within one call of RawConn.Read, because each new call forgets that
// the runtime has seen the instance become ready.
func (l *pollLoop) run(ctx context.Context) error {
	context.AfterFunc(ctx, func() { l.file.Close() })
	err := l.epoll.Read(func(fd uintptr) (done bool) {
		for ctx.Err() == nil && l.poll(fd) {
		}
		return false
	})
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("wait for the relay's connections: %w", err)
}

// poll reads once from each socket that is ready, and reports whether something
// may be left for which no new event will come.
func (l *pollLoop) poll(epoll uintptr) (more bool) {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, epoll,
		uintptr(unsafe.Pointer(&l.events)), uintptr(len(l.events)), 0, 0, 0)
	if errno != 0 {
		return errno == unix.EINTR
	}
	more = int(n) == len(l.events)
	for _, event := range l.events[:n] {
		filled := l.read(event.Fd)
		more = more || filled || event.Events != unix.EPOLLIN // the stream's end may follow its data
	}
	return more
}

func (l *pollLoop) read(fd int32) (filled bool) {
	l.mu.Lock()
	s := l.sockets[fd]
	if s == nil {
		l.mu.Unlock()
		return false
	}
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd),
		uintptr(unsafe.Pointer(&l.buf)), uintptr(len(l.buf)), 0, 0, 0)
	l.mu.Unlock()
	switch {
	case errno == unix.EAGAIN || errno == unix.EINTR:
		return errno == unix.EINTR
	case errno != 0:
		s.receiver.fail(os.NewSyscallError("recv", errno))
	case n == 0:
		s.receiver.fail(io.EOF)
	case s.receiver.consume(l.buf[:n]):
		return int(n) == len(l.buf)
	}
	s.stopReading()
	return false
}

// A polledSocket relays a line with one read and one write.
type polledSocket struct {
	loop     *pollLoop
	raw      syscall.RawConn
	receiver receiver

	// The argument and result of send, which is bound once to save an allocation.
	unsent []byte
	sent   int
	send   func(fd uintptr) bool
}

func (s *polledSocket) startReading(r receiver, _ *sync.WaitGroup) error {
	s.receiver = r
	return s.control(unix.EPOLL_CTL_ADD)
}

func (s *polledSocket) stopReading() { s.control(unix.EPOLL_CTL_DEL) }

// control adds the socket to its loop, or removes it.
func (s *polledSocket) control(op int) (err error) {
	l := s.loop
	s.raw.Control(func(fd uintptr) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.sockets[int32(fd)] = s; op == unix.EPOLL_CTL_DEL {
			delete(l.sockets, int32(fd))
		}
		event := &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLRDHUP, Fd: int32(fd)}
		l.epoll.Control(func(epoll uintptr) { err = unix.EpollCtl(int(epoll), op, int(fd), event) })
	})
	return os.NewSyscallError("epoll_ctl", err)
}

func (s *polledSocket) tryWrite(data []byte) int {
	s.unsent, s.sent = data, 0
	s.raw.Write(s.send)
	s.unsent = nil
	return s.sent
}

func (s *polledSocket) sendOnce(fd uintptr) (done bool) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, fd,
		uintptr(unsafe.Pointer(unsafe.SliceData(s.unsent))), uintptr(len(s.unsent)), unix.MSG_NOSIGNAL, 0, 0)
	if errno == 0 {
		s.sent = int(n)
	}
	return true
}
