//go:build !windows

package lan

// readSocketState finds nothing, since the game runs only on Windows. Tests replace it.
var readSocketState = func(int) (socketState, error) { return socketState{}, nil }
