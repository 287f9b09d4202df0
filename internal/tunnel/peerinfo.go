package tunnel

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"golang.org/x/time/rate"

	"github.com/partylinkd/partylinkd/internal/task"
)

const (
	// maxAddresses bounds each list of addresses in a peerInfo.
	maxAddresses = 8
	// Updates of peer info in a second, and at once. A hub controls the observed addresses,
	// and must not be able to fill a link's backlog by changing them.
	peerInfoRate, peerInfoBurst = 4, 32
)

// A peerInfo describes an endpoint to a remote one. It is sent after each change.
type peerInfo struct {
	// Sites are the others that it is connected to.
	Sites []identity `json:"sites,omitempty"`
	// Public has the addresses that hubs observe, and Local those of the host's
	// interfaces. Only sites that have used a hub exchange these.
	Public []netip.AddrPort `json:"public,omitempty"`
	Local  []netip.AddrPort `json:"local,omitempty"`
	// AlternatePort, unless it is 0, is another port to probe at each public address.
	AlternatePort uint16 `json:"alternate_port,omitzero"`
}

func (info peerInfo) equal(other peerInfo) bool {
	return slices.Equal(info.Sites, other.Sites) && info.hasAddressesOf(other)
}

func (info peerInfo) hasAddressesOf(other peerInfo) bool {
	return slices.Equal(info.Public, other.Public) && slices.Equal(info.Local, other.Local) &&
		info.AlternatePort == other.AlternatePort
}

func parsePeerInfo(message []byte) (info peerInfo, err error) {
	if err := json.Unmarshal(message, &info); err != nil {
		return info, fmt.Errorf("%w: decode peer info: %w", ErrProtocol, err)
	}
	if len(info.Sites) > MaxSites || len(info.Public) > maxAddresses || len(info.Local) > maxAddresses {
		return info, fmt.Errorf("%w: peer info exceeds %d sites or %d addresses", ErrProtocol, MaxSites, maxAddresses)
	}
	for i := range info.Sites {
		info.Sites[i].Name = CleanName(info.Sites[i].Name)
	}
	return info, nil
}

// publishPeerInfo follows each change of the links and the hubs.
func (e *Endpoint) publishPeerInfo(ctx context.Context) error {
	for limiter := rate.NewLimiter(peerInfoRate, peerInfoBurst); task.Sleep(ctx, limiter.Reserve().Delay()); {
		select {
		case <-e.changed:
			e.mu.Lock()
			e.updateNames()
			e.mu.Unlock()
			e.updatePeerInfo()
		case <-ctx.Done():
		}
	}
	return nil
}

func (e *Endpoint) updatePeerInfo() {
	e.peerInfoMu.Lock()
	defer e.peerInfoMu.Unlock()
	links := e.allLinks()
	var connected []identity
	for _, l := range links {
		if l.Connected() {
			connected = append(connected, l.remote)
		}
	}
	public, local := e.publicAddresses(), sync.OnceValue(e.localAddresses)
	for _, l := range links {
		isRecipient := func(site identity) bool { return site == l.remote }
		info := peerInfo{Sites: slices.DeleteFunc(slices.Clone(connected), isRecipient)}
		if localInfo, remoteInfo, hasUsedHub := l.peerInfos(); hasUsedHub {
			info.Public, info.AlternatePort = public, uint16(l.alternatePort.Load())
			if len(public) == 0 { // no hub responds, and the last observed addresses may still be valid
				info.Public = localInfo.Public
			}
			if !allLoopback(info.Public) || !allLoopback(remoteInfo.Public) {
				info.Local = local()
			}
		}
		l.sendPeerInfo(info)
	}
}
