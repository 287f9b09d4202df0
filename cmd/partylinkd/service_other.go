//go:build !windows

package main

// runAsService reports that the program is no Windows service.
func runAsService() (status int, isService bool) { return 0, false }
