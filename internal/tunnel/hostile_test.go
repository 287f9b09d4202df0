package tunnel

import (
	"encoding/binary"
	"math"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
)

// A hub may say anything in a status, as often as it likes. That must cost a site
// little, and leave its links alone.
func TestHubThatKeepsChangingItsStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const kindJoin, kindStatus, kindData, statuses = 0x21, 0x23, 0x24, 1000
		n := newInternet(t)
		h := n.hub(hubAddr)
		a, b := n.start("10.0.0.1", byUDP), n.start("10.0.1.1", byUDP)
		there, back := a.link(), b.link()
		time.Sleep(3 * time.Second)
		h.stop()

		conn := test.Must(h.node.ListenUDP(20102))
		defer conn.Close()
		var site net.Addr
		join := make([]byte, 1500)
		for join[0] != kindJoin || InstanceID(binary.BigEndian.Uint64(join[33:])) != a.ID() {
			_, site, _ = conn.ReadFrom(join)
		}
		var relayed atomic.Int64
		go func() {
			for packet := make([]byte, 1500); ; {
				if _, _, err := conn.ReadFrom(packet); err != nil {
					return
				} else if packet[0] == kindData {
					relayed.Add(1)
				}
			}
		}()
		before := back.received.Load()
		for i := range uint64(statuses) {
			seen := binary.BigEndian.AppendUint16(net.ParseIP("10.0.0.1"), uint16(1+i))
			member := append(binary.BigEndian.AppendUint64(nil, math.MaxUint64-i), 0)
			conn.WriteTo(slices.Concat([]byte{kindStatus}, join[41:49], []byte("\x00a ticket"), seen, member), site)
			time.Sleep(time.Millisecond)
		}
		if peerInfos := back.received.Load() - before; peerInfos == 0 || peerInfos > peerInfoBurst+2*peerInfoRate {
			t.Errorf("the far site got %d notes in a second", peerInfos)
		}
		if packets := relayed.Load(); packets == 0 || packets > 8*maxDialling {
			t.Errorf("the site sent %d packets in a second to sites that do not exist", packets)
		}
		assertEcho(t, there, back, 3*oneWay)
	})
}
