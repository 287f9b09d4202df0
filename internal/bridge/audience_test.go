package bridge

import (
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/bridge/translate"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/tunnel/rendezvous"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire"
)

func TestPlayWithLimitsBothDirections(t *testing.T) {
	for name, hub := range map[string]string{"star": "", "mesh": "10.0.0.200"} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.hub = hub
				listenUDP := w.internet.MustAdd("10.0.0.200/24").ListenUDP
				test.Run(w, test.Must(rendezvous.New(rendezvous.Config{Listen: ":20102", ListenUDP: listenUDP})).Run)
				sites := w.startSites(Config{}, Config{PlayWith: []string{"SITE 3"}}, Config{}, Config{})
				limited, listed, unlisted := sites[1], sites[2], sites[3]
				centreList, limitedList, listedList, unlistedList := sites[0].listing(), limited.listing(),
					listed.listing(), unlisted.listing()

				port, info := recruit(limited.Node(), 1)
				w.wantSongs(listedList, 1)
				w.wantSongs(unlistedList)
				w.wantSongs(centreList)
				if recruits := unlisted.Snapshot().Recruits; len(recruits) > 0 {
					w.Errorf("the unlisted site has the recruits %+v", recruits)
				}
				port.Broadcast(&wire.FinishRecruit{RecruitInfo: info})
				w.wantSongs(listedList)

				port, info = recruit(unlisted.Node(), 2)
				w.wantSongs(limitedList)
				w.wantFinding(limited.Bridge, translate.SiteNotListed)
				port.Broadcast(&wire.FinishRecruit{RecruitInfo: info})
				w.playBothWays(limited.cabMachine(), listed.cabMachine(), cab.Config{})
			})
		})
	}
}

func TestCentreForwardsUnderPlayWith(t *testing.T) {
	inWorld(t, func(w *world) {
		sites := w.startSites(Config{PlayWith: []string{"site 2"}}, Config{}, Config{}, Config{})
		centreList := sites[0].listing()
		w.playBothWays(sites[2].cabMachine(), sites[3].cabMachine(), cab.Config{})
		if count := centreList.count(); count > 0 {
			w.Errorf("the centre's LAN received %d datagrams of unlisted sites", count)
		}
	})
}

func TestPlayWithCountsWorldLinkAsSite(t *testing.T) {
	for name, expectedSongs := range map[string][]int32{"hub": {cabtest.Music}, "site 2": nil} {
		inWorld(t, func(w *world) {
			connect := w.worldLink()
			a := w.startSites(Config{Gateway: &Gateway{Name: "hub", Network: connect()}, PlayWith: []string{name}})[0]
			observerLAN := cabtest.NewLAN(w, encrypted)
			w.run(Config{
				LANs: []LAN{FixedLAN("lan", observerLAN.NodeAt("192.168.172.50/24"))}, Music: []int32{cabtest.Music},
				Gateway: &Gateway{Name: "hub", Network: connect()}, Framing: a.Codec().Framing, Versions: a.Codec().Versions,
			})
			list := w.listing(observerLAN, "192.168.172.200/24")
			a.startHost(newPersonConfig(cab.Host, "A1", cabtest.Music))
			time.Sleep(3 * settle)
			w.wantSongs(list, expectedSongs...)
		})
	}
}

func TestPlayWithNeedsTranslatedLAN(t *testing.T) {
	inWorld(t, func(w *world) {
		lans := []LAN{FixedLAN("lan", cabtest.NewLAN(w).Node())}
		_, err := New(Config{LANs: lans, Opaque: true, PlayWith: []string{"east"}})
		w.expectKind(err, PlayWithUnsupported)
		_, err = New(Config{LANs: lans, Framing: wire.Plain(), PlayWith: make([]string, 17)})
		w.expectKind(err, PlayWithLimit)
	})
}

func TestLocalFirstDelaysRecruit(t *testing.T) {
	const localFirst = 7 * time.Second
	for _, isOpaque := range []bool{false, true} {
		inWorld(t, func(w *world) {
			sites := w.startSites(Config{LocalFirst: localFirst, Opaque: isOpaque}, Config{Opaque: isOpaque})
			sites[0].startHost(newPersonConfig(cab.Host, "A1", 1))
			time.Sleep(localFirst - oneWay)
			if recruits := sites[1].Snapshot().Recruits; len(recruits) > 0 {
				w.Errorf("opaque=%t: the remote site has %+v too early", isOpaque, recruits)
			}
			maxDelay := time.Second
			if isOpaque {
				maxDelay = wire.RecruitInterval
			}
			time.Sleep(maxDelay + 3*oneWay)
			if recruits := sites[1].Snapshot().Recruits; len(recruits) != 1 {
				w.Errorf("opaque=%t: the remote site has %+v, expected 1 recruit", isOpaque, recruits)
			}
		})
	}
}

func TestLocalFirstGivesSeatToNextCabinet(t *testing.T) {
	inWorld(t, func(w *world) {
		sites := w.startSites(Config{LocalFirst: 10 * time.Second}, Config{})
		sites[1].Node().Cab(newPersonConfig(cab.Join, "REMOTE", 0))
		sites[0].startHost(newPersonConfig(cab.Host, "A1", 1))
		w.expectHost(sites[0].Node().Cab(newPersonConfig(cab.Join, "A2", 0)), "A1")
	})
}
