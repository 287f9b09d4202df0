//go:build !linux

package adapter

import (
	"context"
	"errors"
	"net"
	"net/netip"

	"github.com/partylinkd/partylinkd/wire/lan"
)

func sniff(context.Context, *net.Interface, packetHandler) error {
	return errors.ErrUnsupported
}

func strictReversePath(*net.Interface, netip.Addr) (other, cure string) { return "", "" }

func probeARP(context.Context, lan.Attachment) {}

func listResolutions(int) map[netip.Addr]resolutionState { return nil }

func startResolution(lan.Attachment, netip.Addr) {}

func respondsToARP(net.Interface, netip.Addr, netip.Addr) bool { return false }

func findRouteInterface(netip.Addr) int { return 0 }

func findMaster(net.Interface) *net.Interface { return nil }

// HasDefaultRoute reports whether an adapter leads to the internet. Only Linux tells.
func HasDefaultRoute(net.Interface) bool { return false }
