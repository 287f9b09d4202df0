package lan

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

var wsaPoll = windows.NewLazySystemDLL("ws2_32.dll").NewProc("WSAPoll")

// isReadable calls WSAPoll with a timeout of 0. FIONREAD would not distinguish an
// empty datagram from an empty queue.
func isReadable(fd uintptr) bool {
	const pollRdNorm = 0x0100
	pollFD := struct { // WSAPOLLFD
		socket          uintptr
		events, revents int16
	}{socket: fd, events: pollRdNorm}
	wsaPoll.Call(uintptr(unsafe.Pointer(&pollFD)), 1, 0)
	return pollFD.revents&pollRdNorm != 0
}
