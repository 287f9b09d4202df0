//go:build linux

package relay

import (
	"context"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// pace calls send with 0, 1, 2 and so on at the given rate, for a while, and
// returns how often. It falls short of that rate if send is too slow. Calls that
// fall due within one grain are made together.
func pace(ctx context.Context, perSecond int, length, grain time.Duration, send func(i int)) (calls int) {
	// The runtime's timers are only good to a millisecond, so ask the kernel.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	interval := float64(time.Second) / float64(perSecond)
	for began := time.Now(); ctx.Err() == nil; {
		due, elapsed := time.Duration(float64(calls)*interval), time.Since(began)
		switch {
		case due >= length || elapsed > length+length/50:
			return calls
		case due > elapsed:
			wait := unix.NsecToTimespec(int64(max(due-elapsed, grain)))
			unix.Nanosleep(&wait, nil)
		default:
			send(calls)
			calls++
		}
	}
	return calls
}
