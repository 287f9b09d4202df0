package capture

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gopacket/gopacket"

	"github.com/partylinkd/partylinkd/wire/diag"
)

// NoGameTraffic is the diagnostic of a capture whose packets are all of other protocols.
const NoGameTraffic diag.Kind = "capture_no_game_traffic"

// maxTrafficClasses is the capacity of a [Census], and listedTrafficClasses how many its diagnostic has.
const maxTrafficClasses, listedTrafficClasses = 1024, 5

// A Census counts packets by protocol and port. The zero value is empty.
type Census struct {
	counts map[trafficClass]int64
	total  int64
}

type trafficClass struct {
	protocol gopacket.LayerType
	port     uint16
}

// Traffic is the number of packets of one protocol and port.
type Traffic struct {
	Protocol string `json:"protocol"`
	Port     uint16 `json:"port,omitzero"`
	Packets  int64  `json:"packets"`
}

// Add counts p under the lower of its ports, which is usually the server's.
func (c *Census) Add(p *Packet) {
	if c.counts == nil {
		c.counts = make(map[trafficClass]int64)
	}
	c.total++
	class := trafficClass{p.protocol, min(p.From.Port(), p.To.Port())}
	if len(c.counts) < maxTrafficClasses || c.counts[class] > 0 {
		c.counts[class]++
	}
}

// Total returns how many packets were added.
func (c *Census) Total() int64 { return c.total }

// Diagnostic returns [NoGameTraffic] with the most frequent classes.
func (c *Census) Diagnostic() *diag.Diagnostic {
	classes := slices.SortedFunc(maps.Keys(c.counts), func(a, b trafficClass) int {
		return cmp.Or(cmp.Compare(c.counts[b], c.counts[a]),
			cmp.Compare(a.protocol, b.protocol), cmp.Compare(a.port, b.port))
	})
	var traffic []Traffic
	for _, class := range classes[:min(len(classes), listedTrafficClasses)] {
		traffic = append(traffic, Traffic{class.protocol.String(), class.port, c.counts[class]})
	}
	return diag.New(NoGameTraffic, diag.Fields{"packets": c.total, "traffic": traffic})
}
