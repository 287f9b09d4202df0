package decode

import (
	"math"

	"github.com/partylinkd/partylinkd/wire"
)

// The guesses that a party's outcome rests on.
const (
	guessJoin   = "RequestJoin or UpdateMechaInfo"
	guessReport = "ClientPlayInfo"
	guessNews   = "FinishNews"
	guessKick   = "Kick"
)

// A sizeClass is what an encrypted frame of up to some size is likely to be.
type sizeClass struct {
	upTo  int
	guess string
}

const anySize = math.MaxInt

// Most bodies have one length, give or take a block, so the port, the direction
// and the size tell much of what a key would.
var (
	datagramSizes = map[uint16][]sizeClass{
		wire.PartyPort:     {{356, ""}, {anySize, "StartRecruit or FinishRecruit"}},
		wire.SettingPort:   {{52, "SettingHostAddress"}},
		wire.AdvertisePort: {{84, "AdvertiseRequest or AdvertiseResponse"}, {132, "AdvertiseGo"}},
		wire.DeliveryPort:  {{36, "AdvocateDelivery"}},
	}
	toServerSizes = map[uint16][]sizeClass{
		wire.PartyPort: {
			{36, "a heartbeat or ResponseMeasure"}, {52, "ClientState"}, {68, ""}, {84, guessReport}, {148, guessNews},
			{228, ""}, {anySize, guessJoin},
		},
		wire.SettingPort: {{36, "a heartbeat"}, {52, "SettingRequest"}},
	}
	toClientSizes = map[uint16][]sizeClass{
		wire.PartyPort: {
			{36, "a heartbeat or RequestMeasure"}, {52, "JoinResult, PartyMemberState or StartClientState"},
			{68, "PartyMemberState, StartClientState or StartPlay"}, {84, "StartPlay"}, {212, "PartyMemberInfo"},
			{228, "PartyPlayInfo"}, {324, "PartyMemberInfo"}, {anySize, guessKick},
		},
		wire.SettingPort: {{36, "a heartbeat"}, {164, "SettingResponse"}},
	}
)

func guess(e *Event) string {
	classes := datagramSizes[e.To.Port()]
	if e.Transport != UDP {
		classes = toServerSizes[e.To.Port()]
		if classes == nil {
			classes = toClientSizes[e.From.Port()]
		}
	}
	for _, class := range classes {
		if e.Size <= class.upTo {
			return class.guess
		}
	}
	return ""
}
