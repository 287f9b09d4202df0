package lan

import (
	"net"
	"os"
	"syscall"
	"testing"
)

func TestUnreachableHostMeansLocalNetworkPermissionOnMacOSOnly(t *testing.T) {
	unreachable := &net.OpError{Op: "write", Err: os.NewSyscallError("sendto", syscall.EHOSTUNREACH)}
	if d := diagnoseSend("darwin", unreachable); d == nil || d.Kind != ErrLocalNetworkDenied {
		t.Errorf("got %v, expected %v", d, ErrLocalNetworkDenied)
	}
	if diagnoseSend("linux", unreachable) != nil || diagnoseSend("darwin", syscall.ECONNREFUSED) != nil {
		t.Error("another error was taken for the permission")
	}
}
