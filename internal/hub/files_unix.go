//go:build unix

package hub

import (
	"math"
	"syscall"
)

// openFileLimit returns how many descriptors the process may have. Go has
// already raised that as far as it is allowed to.
func openFileLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
