// Package borrow puts another machine's address on an interface for a while.
// It works only on Linux.
package borrow

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/mdlayher/arp"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/partylinkd/partylinkd/internal/arpprobe"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	// lifetime is how long the kernel keeps an address that is not renewed, as after a crash.
	lifetime      = 10 * time.Second
	probes        = 3
	probeInterval = 200 * time.Millisecond
	renewInterval = lifetime / 4
)

func linkOf(on lan.Attachment) netlink.Link {
	return &netlink.Device{Index: on.Index, Name: on.Name}
}

// leaseOf returns addr as a /32, so that it adds no route and is never picked as
// the source of the machine's own traffic.
func leaseOf(addr netip.Addr) *netlink.Addr {
	const seconds = int(lifetime / time.Second)
	return &netlink.Addr{IPNet: netlink.NewIPNet(addr.AsSlice()), ValidLft: seconds, PreferedLft: seconds}
}

// isLease tells an address that this package added from one of the machine's own.
func isLease(a netlink.Addr) bool {
	ones, _ := a.Mask.Size()
	return ones == 32 && a.Flags&unix.IFA_F_PERMANENT == 0 && a.ValidLft <= int(lifetime/time.Second)
}

func checkNotOwn(addr netip.Addr) error {
	all, err := netlink.AddrList(nil, netlink.FAMILY_V4)
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return fmt.Errorf("list addresses: %w", err)
	}
	for _, a := range all {
		if a.IP.Equal(addr.AsSlice()) && !isLease(a) {
			return diag.New(LocalAddress, diag.Fields{"address": addr})
		}
	}
	return nil
}

// Check reports why addr could never be borrowed on the interface. It also gives
// the address back if a killed process still has it.
func Check(on lan.Attachment, addr netip.Addr) error {
	if err := checkNotOwn(addr); err != nil {
		return err
	}
	err := netlink.AddrDel(linkOf(on), leaseOf(addr))
	if err == nil || errors.Is(err, unix.EADDRNOTAVAIL) {
		var client *arp.Client
		if client, err = arpprobe.Dial(on.Index); err == nil {
			return client.Close()
		}
	}
	if errors.Is(err, os.ErrPermission) {
		return diag.Wrap(PermissionDenied, err, nil)
	}
	return diag.Wrap(CheckFailed, err, diag.Fields{"interface": on.Name})
}

// Hold puts addr on the interface while use runs, unless another machine answers
// for it. The context of use ends if the address cannot be renewed.
func Hold(ctx context.Context, on lan.Attachment, addr netip.Addr, use func(context.Context) error) error {
	if err := errors.Join(checkNotOwn(addr), probe(on, addr)); err != nil {
		return err
	}
	if err := netlink.AddrReplace(linkOf(on), leaseOf(addr)); err != nil {
		return fmt.Errorf("add the address: %w", err)
	}
	defer netlink.AddrDel(linkOf(on), leaseOf(addr))

	renew := func(ctx context.Context) error {
		for task.Sleep(ctx, renewInterval) {
			if err := netlink.AddrReplace(linkOf(on), leaseOf(addr)); err != nil {
				return fmt.Errorf("renew the address: %w", err)
			}
		}
		return nil
	}
	return task.Beside(use, renew)(ctx)
}

// probe returns an error unless addr is free on the LAN.
func probe(on lan.Attachment, addr netip.Addr) error {
	holder, err := arpprobe.FindHolder(context.Background(), on.Index, addr, probes, probeInterval)
	if holder != nil {
		return fmt.Errorf("the machine %v has it", holder)
	}
	return err
}
