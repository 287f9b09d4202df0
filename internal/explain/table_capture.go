package explain

import "github.com/partylinkd/partylinkd/internal/capture"

var captureSection = section{
	capture.DamagedHeader: {
		"The capture's header is damaged ({{.err}}).", "Copy the file again, in binary mode.",
	},
	capture.UnsupportedLinkType: {
		"The capture's link type is {{.link_type}}.", "Capture on an Ethernet adapter, or with `tcpdump -i any`.",
	},
	capture.NoGameTraffic: {
		"No packet of the capture is of the game. Its {{.packets}} packets are mostly: " +
			"{{range $i, $t := .traffic}}{{if $i}}, {{end}}{{$t.Packets}} of {{$t.Protocol}}" +
			"{{with $t.Port}} port {{.}}{{end}}{{end}}.",
		"Capture on the cabinets' own LAN while one recruits, with no filter that leaves out ports 50100 to 50103. " +
			"Encrypted tunnels and protected Wi-Fi cannot be read, and TZSP only on port 37008. " +
			"For WorldLink on another port, give --relay-port.",
	},

	capture.PathOccupied: {"{{.subject}} exists and is not a recording.", "Choose another name for --record."},
	capture.CreateFailed: {
		"The recording cannot be created: {{.err}}.", "Give --record a directory that exists and can be written to.",
	},
	capture.RecordingGap: {
		"The recording has a gap of {{.packets}} packets: its file was not written fast enough.", "",
	},
	capture.RecordingStopped:    {"The recording has stopped: {{.err}}. What it holds so far can be read.", ""},
	capture.RecordingIncomplete: {"The recording is incomplete: {{.err}}.", ""},
	capture.RecordingFull:       {"it has reached 1 GiB", ""},
	capture.PacketsLost:         {"{{.packets}} packets are missing, because its file did not take them in time", ""},
}
