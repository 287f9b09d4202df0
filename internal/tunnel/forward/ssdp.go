package forward

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"iter"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
)

const (
	gatewayDevice = "urn:schemas-upnp-org:device:InternetGatewayDevice:"
	ssdpPort      = 1900
	// searchInterval is the time between repeats of a search, which may be lost.
	searchInterval = time.Second
	searchRequest  = "M-SEARCH * HTTP/1.1\r\nHOST: %v\r\nMAN: \"ssdp:discover\"\r\nMX: 1\r\nST: %s\r\n\r\n"
)

// searchTargets includes any root device, since some routers respond to nothing else.
var searchTargets = []string{gatewayDevice + "1", gatewayDevice + "2", "upnp:rootdevice"}

var ssdpGroup = netip.MustParseAddr("239.255.255.250")

// searchDevices yields the URL of each UPnP description of the gateway once, up to maxTries
// of them, or else ends with an error. The library's search is not used: it goes out on every
// interface, the cabinets' too, waits for its whole timeout, and ignores a response of another target.
func searchDevices(ctx context.Context, r route) iter.Seq2[*url.URL, error] {
	return func(yield func(*url.URL, error) bool) {
		socket, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(r.local.Addr(), 0)))
		if err != nil {
			yield(nil, err)
			return
		}
		ctx, cancel := context.WithTimeout(ctx, upnpTimeout)
		defer cancel()
		context.AfterFunc(ctx, func() { socket.Close() })
		go repeatSearch(ctx, socket, r.gateway)

		buffer, seen := make([]byte, 2048), make(map[string]bool)
		for len(seen) < maxTries {
			n, err := socket.Read(buffer)
			if ctx.Err() != nil {
				err = fmt.Errorf("no response in %v", upnpTimeout)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			location := parseSearchResponse(buffer[:n])
			if location == nil || location.Hostname() != r.gateway.String() || seen[location.String()] {
				continue
			}
			seen[location.String()] = true
			if !yield(location, nil) {
				return
			}
		}
	}
}

// repeatSearch sends a search for each target until ctx ends. It also sends by unicast,
// since some access points drop multicast.
func repeatSearch(ctx context.Context, socket *net.UDPConn, gateway netip.Addr) {
	for {
		for _, addr := range []netip.Addr{ssdpGroup, gateway} {
			destination := netip.AddrPortFrom(addr, ssdpPort)
			for _, target := range searchTargets {
				socket.WriteToUDPAddrPort(fmt.Appendf(nil, searchRequest, destination, target), destination)
			}
		}
		if !task.Sleep(ctx, searchInterval) {
			return
		}
	}
}

// parseSearchResponse returns the location in a response of any target, or nil.
func parseSearchResponse(datagram []byte) *url.URL {
	response, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(datagram)), nil)
	if err != nil || response.StatusCode != http.StatusOK {
		return nil
	}
	location, _ := response.Location() // nil if it is missing or malformed
	return location
}
