// Package wire encodes and decodes the maimai DX cabinet link.
//
// There are two layers. A [Frame] is a header and a raw body, which a [Framing]
// seals for the network and opens again. A [Message] is a decoded body. A cab
// works with messages, through a [Codec]. A relay works with frames, so that
// commands and members it does not know pass through as they came, and changes
// addresses in them with an [Edit].
//
// A message that encodes or decodes without an error holds only values that
// known builds send, and is safe to hand to any cabinet. A relay between two cabs
// of one build must carry more than that: [Frame.Check] refuses only what is
// known to harm, and [Frame.Inspect] also tells what is new.
//
// Each command has a [Schema], which gives its port, direction, encoding and
// fields. [Frame.Deviations] compares a JSON body with it.
package wire

// The ports of the four services.
const (
	PartyPort     uint16 = 50100
	SettingPort   uint16 = 50101
	AdvertisePort uint16 = 50102
	DeliveryPort  uint16 = 50103
)

// IsGamePort reports whether a cabinet listens on a port. One stray datagram can
// jam it, so an address from the network must not have such a port.
func IsGamePort(port uint16) bool { return port >= PartyPort && port <= DeliveryPort }
