package forward

import (
	"context"
	"net/netip"
	"strings"
	"time"

	natpmp "github.com/jackpal/go-nat-pmp"
)

// A pmpRouter speaks NAT-PMP (RFC 6886).
type pmpRouter struct {
	client *natpmp.Client
	inside int
}

func openPMP(_ context.Context, r route) (router, error) {
	client := natpmp.NewClientWithLocalAndTimeout(r.gateway.AsSlice(), r.local.Addr().AsSlice(), pmpTimeout)
	return pmpRouter{client, int(r.local.Port())}, nil
}

func (p pmpRouter) request(_ context.Context, port uint16, _ netip.AddrPort) (grant, error) {
	var addr netip.Addr
	// The library tells result codes in text alone, and 3 is "no outside address".
	if answer, err := p.client.GetExternalAddress(); err == nil {
		addr = netip.AddrFrom4(answer.ExternalIPAddress)
	} else if !strings.Contains(err.Error(), "result code 3 ") {
		return grant{}, err
	}
	mapped, err := p.client.AddPortMappingWithDuration("udp", p.inside, int(port), lease)
	if err != nil {
		return refused(addr, err)
	}
	granted := time.Duration(mapped.PortMappingLifetimeInSeconds) * time.Second
	return grant{netip.AddrPortFrom(addr, mapped.MappedExternalPort), granted}, nil
}

func (p pmpRouter) release(context.Context, uint16) error {
	_, err := p.client.AddPortMapping("udp", p.inside, 0, 0)
	return err
}
