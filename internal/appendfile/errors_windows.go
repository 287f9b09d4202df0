package appendfile

import "golang.org/x/sys/windows"

// Windows never returns syscall.ENOSPC, although package syscall defines it.
var diskFullErrors = []error{
	windows.ERROR_DISK_FULL, windows.ERROR_HANDLE_DISK_FULL, windows.ERROR_DISK_QUOTA_EXCEEDED,
}
