//go:build linux

package link

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A preciseTimer waits on a timerfd(2) in the runtime's network poller. time.Sleep may
// return a millisecond late. nanosleep(2) occupies one of the GOMAXPROCS processors, so
// that the load's other goroutines wait for up to 10 ms.
type preciseTimer struct {
	descriptor int
	file       *os.File
}

func newPreciseTimer() (*preciseTimer, error) {
	descriptor, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("create timerfd: %w", err)
	}
	return &preciseTimer{descriptor, os.NewFile(uintptr(descriptor), "timerfd")}, nil
}

func (t *preciseTimer) close() { t.file.Close() }

// waitUntil blocks until deadline.
func (t *preciseTimer) waitUntil(deadline time.Time) error {
	remaining := time.Until(deadline)
	if remaining <= 0 {
		return nil
	}
	setting := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(remaining))}
	if err := unix.TimerfdSettime(t.descriptor, 0, &setting, nil); err != nil {
		return fmt.Errorf("set timerfd: %w", err)
	}
	var expirationCount [8]byte
	_, err := t.file.Read(expirationCount[:])
	return err
}
