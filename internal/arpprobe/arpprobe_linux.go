package arpprobe

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/mdlayher/arp"
)

// Dial opens an ARP socket on the interface with that index.
func Dial(interfaceIndex int) (*arp.Client, error) {
	local, err := net.InterfaceByIndex(interfaceIndex)
	if err != nil {
		return nil, err
	}
	return arp.Dial(local)
}

// FindHolder returns the hardware address that responds for addr on an interface, other than
// the interface's own, or nil. It sends up to count probes, and waits for interval after each.
// A probe (RFC 5227) names no sender, so it changes no neighbour's cache.
func FindHolder(
	ctx context.Context, interfaceIndex int, addr netip.Addr, count int, interval time.Duration,
) (net.HardwareAddr, error) {
	client, err := Dial(interfaceIndex)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	defer context.AfterFunc(ctx, func() { client.Close() })()
	local, broadcast := client.HardwareAddr(), bytes.Repeat([]byte{0xff}, 6)
	probe, err := arp.NewPacket(arp.OperationRequest, local, netip.IPv4Unspecified(), make(net.HardwareAddr, 6), addr)
	if err != nil {
		return nil, fmt.Errorf("interface has no ARP: %w", err)
	}
	for range count {
		if err := client.WriteTo(probe, broadcast); err != nil {
			return nil, fmt.Errorf("send ARP: %w", err)
		}
		deadline := time.Now().Add(interval)
		client.SetReadDeadline(deadline)
		for time.Now().Before(deadline) && ctx.Err() == nil {
			packet, _, err := client.Read() // any other error is the deadline, or a malformed packet
			if _, isSystemError := errors.AsType[syscall.Errno](err); isSystemError {
				return nil, fmt.Errorf("read ARP: %w", err)
			}
			if err == nil && packet.SenderIP == addr && !bytes.Equal(packet.SenderHardwareAddr, local) {
				return packet.SenderHardwareAddr, nil
			}
		}
	}
	return nil, ctx.Err()
}
