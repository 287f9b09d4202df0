package conform

import (
	"fmt"
	"time"

	"github.com/partylinkd/partylinkd/wire"
)

const advertiseRule = "In Advertise, a cab answers its own group and kind, and as leader times its peers."

const (
	// advertiseTimeout is the longest wait of a round that the suite sees through.
	advertiseTimeout = 8 * time.Second
	// collectDuration is how long a leader collects responses.
	collectDuration = time.Second
)

// testAdvertise is a peer in one round of kind Advertise. Known builds take no part, so
// a target that sends nothing on that port is skipped.
func (f *fixture) testAdvertise() {
	e := f.endpoints[0]
	local := wire.Advertiser{Addr: e.addr, Kind: wire.KindAdvertise}
	remote := wire.Advertiser{Addr: f.Target, Kind: wire.KindAdvertise}
	matchResponse, matchRequest := matchCommand(wire.CmdAdvertiseResponse), matchCommand(wire.CmdAdvertiseRequest)
	isLeading := func() bool { return f.datagrams.find(0, matchRequest) >= 0 }

	otherGroup, otherKind := local, local
	otherGroup.Group, otherKind.Kind = wire.GroupOff, wire.KindRanking
	e.sendMessage(&wire.AdvertiseRequest{Advertiser: otherGroup})
	e.sendMessage(&wire.AdvertiseRequest{Advertiser: otherKind})
	f.datagrams.forbid("no AdvertiseResponse to another group or kind", holdDuration, matchResponse)
	requestedAt := time.Now()
	e.sendMessage(&wire.AdvertiseRequest{Advertiser: local})
	f.waitUntil(advertiseTimeout, isLeading)
	responses := f.datagrams.filter(matchResponse)
	for _, response := range responses {
		requireEqual(f, "AdvertiseResponse", remote, response.message.(*wire.AdvertiseResponse).Advertiser)
	}
	if !isLeading() {
		if len(responses) == 0 {
			f.skip("the implementation takes no part in Advertise, like known builds")
		}
		return
	}

	request := f.datagrams.filter(matchRequest)[0]
	requireEqual(f, "AdvertiseRequest", remote, request.message.(*wire.AdvertiseRequest).Advertiser)
	if request.at.Before(requestedAt) {
		f.skip("the implementation's wait ended before the suite was ready")
	}
	if len(responses) == 0 && request.at.Sub(requestedAt) > f.tolerance() {
		f.fail("AdvertiseResponse from a cab that is waiting", "none")
	}
	const responseDelay = collectDuration / 4
	f.sleep(responseDelay)
	e.sendMessage(&wire.AdvertiseResponse{Advertiser: local})
	f.sleep(collectDuration / 2)
	e.sendMessage(&wire.AdvertiseResponse{Advertiser: local}) // only the first counts
	order := f.datagrams.await("AdvertiseGo", responseTimeout, matchCommand(wire.CmdAdvertiseGo))
	start := order.message.(*wire.AdvertiseGo)
	requireEqual(f, "AdvertiseGo", remote, start.Advertiser)
	requireEqual(f, "AdvertiseGo _maxUsec, with one peer", start.Own, start.Longest)
	f.requireDelay("the response that _myUsec measures", responseDelay, start.Own)
	if delay := order.at.Sub(request.at); (delay - collectDuration).Abs() > f.tolerance() {
		f.failTiming(fmt.Sprint("AdvertiseGo after ", collectDuration), "after %v", delay.Round(time.Millisecond))
	}
}
