package lan

import (
	"errors"
	"runtime"
	"syscall"

	"github.com/partylinkd/partylinkd/wire/diag"
)

// diagnoseSend returns the cause of err, from a send or a connect on the operating
// system goos, or nil if it is unknown.
func diagnoseSend(goos string, err error) *diag.Diagnostic {
	switch {
	case goos == "darwin" && errors.Is(err, syscall.EHOSTUNREACH):
		return diag.Wrap(ErrLocalNetworkDenied, err, nil)
	case goos == "linux" && errors.Is(err, syscall.EPERM): // a netfilter rule dropped the packet
		return diag.Wrap(ErrSendForbidden, err, nil)
	}
	return nil
}

// recordSend stores the diagnostic for the result of a send or a connect.
func (n *Interface) recordSend(err error) { n.sendFault.Store(diagnoseSend(runtime.GOOS, err)) }

// SendFault returns why the system rejected the last send or connect, or nil if it did
// not, or the cause is unknown.
func (n *Interface) SendFault() *diag.Diagnostic { return n.sendFault.Load() }
