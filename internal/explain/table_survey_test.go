package explain

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// Each of 200 cabs announces the wrong address, and differs from others in every setting.
func TestSurveyFindingsOfLargeLANAreCompleteAndShort(t *testing.T) {
	key := wire.Encrypted(wire.NewKey([16]byte{1}, [16]byte{2}))
	framings := []wire.Framing{key, wire.Plain(), wire.Encrypted(wire.NewKey([16]byte{3}, [16]byte{4}))}
	start, announced := time.Now(), netip.MustParseAddr("10.0.1.1")
	s := survey.New(key, start)
	for second := range 5 {
		for index := range 200 {
			version := wire.Version(1_055_000 + index)
			codec := wire.Codec{Framing: framings[index%3], Versions: wire.Versions{ROM: version, Data: version}}
			recruit := wire.RecruitInfo{
				Mecha: wire.MechaInfo{Addr: announced}, Group: wire.Group(index % 2), EventMode: index%2 == 0,
			}
			for port, message := range map[uint16]wire.Message{
				wire.PartyPort:    &wire.StartRecruit{RecruitInfo: recruit},
				wire.DeliveryPort: &wire.AdvocateDelivery{Addr: announced},
			} {
				s.Hear(&lan.Packet{
					Data: test.Must(codec.Append(nil, message)), At: start.Add(time.Duration(second) * time.Second),
					From: netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, 0, byte(index + 1)}), 50000),
					To:   netip.AddrPortFrom(netip.MustParseAddr("10.0.0.255"), port),
				})
			}
		}
	}
	remaining := survey.Kinds()
	for _, f := range Diagnostics(s.Summary(start.Add(5 * time.Second)).Findings) {
		remaining = slices.DeleteFunc(remaining, func(kind diag.Kind) bool { return kind == f.Kind })
		worded := f.Problem + f.Fix
		if len(f.Problem) > 1000 || strings.Contains(worded, "<no value>") || strings.Contains(worded, "template:") {
			t.Errorf("%s is worded as %q", string(f.Kind), worded)
		}
		t.Log(f.Problem)
	}
	expected := []diag.Kind{
		survey.Silence, survey.AddressSwapped, survey.TwoSettingHosts, survey.NoDeliveryServer, survey.SealedDiffer,
	}
	if !slices.Equal(remaining, expected) {
		t.Errorf("kinds not raised: %v, expected %v", remaining, expected)
	}
}

func TestHostListMarksLocalAddress(t *testing.T) {
	local, remote := netip.MustParseAddr("10.0.0.50"), netip.MustParseAddr("10.0.0.11")
	actual := formatHosts([]netip.Addr{remote, local}, []netip.Addr{local})
	if actual != "10.0.0.11 and 10.0.0.50 (this program)" {
		t.Errorf("formatHosts returned %q", actual)
	}
}
