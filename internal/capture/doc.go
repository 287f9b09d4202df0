// Package capture reads and writes packet captures. A [Reader] dissects the packets
// of a pcap or pcapng file, a [Reassembler] orders the segments of a TCP connection,
// and a [Recorder] writes a pcapng file from tapped networks.
package capture

// A recording names its application. The packets that the program itself sent
// have ownTTL there, so that they are not taken for a cabinet's.
const (
	application = "partylinkd"
	ownTTL      = 255
)

// relayedComment is the comment on a recording's interface that is a WorldLink
// server, where nothing that a survey expects of a LAN applies.
const relayedComment = "Through a WorldLink server."

// pcapngMagic is the same in both byte orders.
const pcapngMagic = "\n\r\r\n"
