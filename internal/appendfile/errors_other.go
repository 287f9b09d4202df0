//go:build !windows

package appendfile

import "syscall"

var diskFullErrors = []error{syscall.ENOSPC, syscall.EDQUOT}
