package adapter

import (
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

func TestSubnetOf(t *testing.T) {
	for _, c := range []struct{ cab, broadcast, own, want string }{
		{"192.168.172.11", "192.168.172.255", "", "192.168.172.0/24"},
		{"192.168.172.200", "192.168.172.255", "", "192.168.172.0/24"},
		{"192.168.172.200", "192.168.172.255", "192.168.172.201/25", "192.168.172.128/25"},
		{"192.168.172.11", "192.168.172.15", "", "192.168.172.8/29"},
		{"192.168.172.11", "192.168.255.255", "192.168.172.50/24", "192.168.0.0/16"},
		{"10.1.1.11", "255.255.255.255", "", "10.1.1.0/24"},
		{"10.1.1.11", "255.255.255.255", "10.0.0.1/8", "10.0.0.0/8"},
	} {
		own, _ := netip.ParsePrefix(c.own)
		if got := subnetOf(netip.MustParseAddr(c.cab), netip.MustParseAddr(c.broadcast), own); got.String() != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestJoinOffersNoAddressThatWasHeard(t *testing.T) {
	m := NewMonitor(net.Interface{Name: "eth0"})
	m.noteARP(netip.MustParseAddr("10.1.1.50"), netip.MustParseAddr("10.1.1.51"))
	m.noteARP(netip.IPv4Unspecified(), netip.MustParseAddr("10.1.1.2"))
	for subnet, want := range map[string]string{"10.1.1.0/24": "10.1.1.52/24", "10.1.1.0/29": "10.1.1.3/29"} {
		if got := m.Join(netip.MustParsePrefix(subnet)).Address; got.String() != want {
			t.Errorf("in %s it offers %v, want %s", subnet, got, want)
		}
	}
}

func TestConflictClearsWhenHolderExpires(t *testing.T) {
	local := netip.MustParsePrefix("10.1.1.50/24")
	m := NewMonitor(net.Interface{Name: "eth0"}, local)
	m.recordSender(net.HardwareAddr{2, 0, 0, 0, 0, 1}, local.Addr())
	m.expireHolders(time.Now().Add(-time.Minute))
	if kind := m.diagnoseConflict().Kind; kind != survey.AddressConflict {
		t.Errorf("kind is %q, expected %q", string(kind), string(survey.AddressConflict))
	}
	m.expireHolders(time.Now().Add(time.Minute))
	if d := m.diagnoseConflict(); d.Kind != "" {
		t.Errorf("diagnosis after the expiry is %+v", d)
	}
}

func TestSharedLANRequiresCopiesOfOneBroadcast(t *testing.T) {
	const otherIndex = 7
	cab, start := netip.MustParseAddr("10.1.1.11"), time.Now()
	codec := wire.Codec{Framing: wire.Plain(), Versions: wire.Versions{ROM: 1_055_000, Data: 1_055_000}}
	data := test.Must(codec.Append(nil, &wire.AdvocateDelivery{Addr: cab}))
	m := NewMonitor(net.Interface{Name: "eth0"}, netip.MustParsePrefix("10.1.1.50/24"))
	m.others[otherIndex] = new(otherInterface)
	for index, step := range []struct {
		otherPort  uint16
		otherDelay time.Duration
		expected   bool
	}{
		{40001, 0, false}, // a cab with the same address on another LAN
		{40000, 2 * maxCopyDelay, false},
		{40000, maxCopyDelay / 2, true},
		{40001, 0, false}, // the interface has moved to another LAN
	} {
		at := start.Add(time.Duration(index) * 2 * cabTTL)
		m.Delivered(&lan.Packet{Data: data, From: netip.AddrPortFrom(cab, 40000), At: at})
		m.recordOtherFrame(m.others[otherIndex],
			&lan.Packet{Data: data, From: netip.AddrPortFrom(cab, step.otherPort), At: at.Add(step.otherDelay)})
		if actual := m.SharesLAN(otherIndex); actual != step.expected {
			t.Errorf("step %d: SharesLAN returned %v, expected %v", index, actual, step.expected)
		}
	}
}
