package survey_test

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// A parent is heard, and no delivery server.
func ExampleSurvey() {
	parent, began := netip.MustParseAddr("192.168.172.11"), time.Now()
	codec := wire.Codec{Framing: wire.Plain(), Versions: wire.Versions{ROM: 1_055_000, Data: 1_055_003}}
	frame, _ := codec.Append(nil, &wire.SettingHostAddress{Addr: parent})

	s := survey.New(wire.Plain(), began)
	s.Hear(&lan.Packet{
		Data: frame, At: began,
		From: netip.AddrPortFrom(parent, 49152), To: netip.MustParseAddrPort("192.168.172.255:50101"),
	})
	report := s.Summary(began.Add(10 * time.Second))
	fmt.Println(report.Cabs[0].Versions)
	fmt.Println(report.Findings[0].Kind == survey.NoDeliveryServer)
	// Output:
	// ROM 1.55.00, data 1.55.03
	// true
}
