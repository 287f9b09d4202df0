package decode

import (
	"bytes"
	"errors"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/capture"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// playSongs has two cabs play on networks that are already on a LAN.
func playSongs(t *testing.T, songs int, host, guest lan.Network) {
	var cabs sync.WaitGroup
	for network, role := range map[lan.Network]cab.Role{host: cab.Host, guest: cab.Join} {
		c := test.Must(cab.New(cab.Config{
			Framing: withKey.Framing, Versions: plain.Versions, Role: role, Music: 834, Songs: songs,
			SongLength: 2 * time.Second, JoinAfter: -1,
		}))
		cabs.Go(func() {
			if err := c.Run(t.Context(), network); err != nil {
				t.Error(err)
			}
		})
	}
	cabs.Wait()
}

func TestARecordingIsTheSameFromOneEndOrBoth(t *testing.T) {
	var reports []int
	for _, tapped := range [][2]bool{{true, false}, {false, true}, {true, true}} {
		synctest.Test(t, func(t *testing.T) {
			var file memoryFile
			recorder, network := test.Must(capture.NewRecorder(&file, capture.MaxRecording, zerolog.Nop())), memlan.New(1)
			ends := []lan.Network{network.MustAdd("10.0.0.1/24"), network.MustAdd("10.0.0.2/24")}
			for i := range ends {
				if tapped[i] {
					ends[i] = recorder.Tap("lan", ends[i])
				}
			}
			playSongs(t, 2, ends[0], ends[1])
			defer recorder.Close()
			synctest.Wait()
			d := decode(t, file.Bytes(), withKey) // not yet closed, as after a kill
			d.wantParties(t, record.Finished, record.Finished)
			if d.Read != d.Frames || d.Damage != "" ||
				len(d.Skipped) > 0 || strings.Count(d.text(), "FinishRecruit") != 2 {
				t.Errorf("%v: %+v\n%s", tapped, d.Summary, d.text())
			}
			reports = append(reports, strings.Count(d.text(), "ClientPlayInfo"))
		})
	}
	if reports[0] == 0 || reports[0] != reports[1] || reports[0] != reports[2] {
		t.Errorf("numbers of reports: %v", reports)
	}
}

func TestRecordingOfPartyAloneLacksNoBootRoles(t *testing.T) {
	for bits, lanCount := range map[string]int{"/24": 1, "/0": 0} { // the second is WorldLink
		synctest.Test(t, func(t *testing.T) {
			var file memoryFile
			recorder, network := test.Must(capture.NewRecorder(&file, capture.MaxRecording, zerolog.Nop())), memlan.New(1)
			host := withPrefix{network.MustAdd("10.0.0.1/24"), netip.MustParsePrefix("10.0.0.1" + bits)}
			playSongs(t, 1, recorder.Tap("lan", host), network.MustAdd("10.0.0.2/24"))
			recorder.Close()
			d := decode(t, file.Bytes(), withKey)
			d.wantParties(t, record.Finished)
			if len(d.findings()) > 0 || len(d.LANs) != lanCount {
				t.Errorf("%s: findings are %v in %d LANs, expected none in %d", bits, d.findings(), len(d.LANs), lanCount)
			}
		})
	}
}

type withPrefix struct {
	lan.Network
	prefix netip.Prefix
}

func (n withPrefix) Prefix() netip.Prefix { return n.prefix }

func TestTwoLANsWithTheSameAddresses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var file memoryFile
		recorder := test.Must(capture.NewRecorder(&file, capture.MaxRecording, zerolog.Nop()))
		var sites sync.WaitGroup
		for _, name := range []string{"eth1", "eth2"} {
			network := memlan.New(1)
			sites.Go(func() {
				playSongs(t, 1, recorder.Tap(name, network.MustAdd("10.0.0.1/24")),
					recorder.Tap(name, network.MustAdd("10.0.0.2/24")))
			})
		}
		sites.Wait()
		recorder.Close()
		d := decode(t, file.Bytes(), withKey)
		d.wantParties(t, record.Finished, record.Finished)
		if len(d.LANs) != 2 ||
			d.parties[0].LAN == d.parties[1].LAN ||
			d.Read != d.Frames {
			t.Errorf("%+v", d.Summary)
		}
	})
}

func TestAStrangersBroadcastIsRecordedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var file memoryFile
		recorder, network := test.Must(capture.NewRecorder(&file, capture.MaxRecording, zerolog.Nop())), memlan.New(1)
		for _, addr := range []string{"10.0.0.1/24", "10.0.0.2/24"} {
			defer test.Must(recorder.Tap("lan", network.MustAdd(addr)).ListenPacket(wire.DeliveryPort)).Close()
		}
		stranger := test.Must(network.MustAdd("10.0.0.3/24").ListenPacket(wire.DeliveryPort))
		for range 3 {
			stranger.Broadcast(test.Must(plain.Append(nil, &wire.AdvocateDelivery{})))
			time.Sleep(time.Second)
		}
		recorder.Close()
		if d := decode(t, file.Bytes(), Options{}); d.Packets != 3 || d.Read != 3 {
			t.Errorf("%+v", d.Summary)
		}
	})
}

func TestARecordingStopsAtItsLimitAndTheSongGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const room = 4000
		var file memoryFile
		recorder, network := test.Must(capture.NewRecorder(&file, room, zerolog.Nop())), memlan.New(1)
		playSongs(t, 1, recorder.Tap("lan", network.MustAdd("10.0.0.1/24")), network.MustAdd("10.0.0.2/24"))
		if err := recorder.Close(); !errors.Is(err, capture.RecordingFull) || file.Len() > room+300 ||
			file.Len() < room-600 {
			t.Errorf("Close = %v, with %d bytes", err, file.Len())
		}
		if d := decode(t, file.Bytes(), withKey); d.Damage != "" || d.Read == 0 {
			t.Errorf("%+v", d.Summary)
		}
	})
}

// A stalledFile takes nothing after its header until resume is closed.
type stalledFile struct {
	memoryFile
	resume chan struct{}
}

func (f *stalledFile) Write(data []byte) (int, error) {
	if f.Len() > 0 {
		<-f.resume
	}
	return f.memoryFile.Write(data)
}

func TestAStalledFileLosesCountedPacketsAndHoldsUpNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const sent = capture.MaxQueuedPackets + 100
		file := &stalledFile{resume: make(chan struct{})}
		var log bytes.Buffer
		recorder, network := test.Must(capture.NewRecorder(file, capture.MaxRecording, zerolog.New(&log))), memlan.New(1)
		conn := test.Must(recorder.Tap("lan", network.MustAdd("10.0.0.1/24")).ListenPacket(wire.DeliveryPort))
		for range sent {
			conn.Broadcast(test.Must(plain.Append(nil, &wire.AdvocateDelivery{})))
			synctest.Wait()
		}
		conn.Close()
		close(file.resume)
		err := recorder.Close()
		const lost = 99 // one packet had left the queue
		cause, _ := errors.AsType[*diag.Diagnostic](errors.Unwrap(err))
		if !errors.Is(err, capture.PacketsLost) || cause.Fields["packets"] != int64(lost) ||
			!strings.Contains(log.String(), `"packets":99`) {
			t.Errorf("Close = %v, and the log is %s", err, &log)
		}
		if d := decode(t, file.Bytes(), Options{}); d.Packets != sent-lost || d.Damage != "" {
			t.Errorf("%+v", d.Summary)
		}
	})
}
