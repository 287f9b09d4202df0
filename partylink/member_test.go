package partylink

import (
	"testing"

	"github.com/partylinkd/partylinkd/wire"
)

func TestHasUnknownSeats(t *testing.T) {
	for body, expected := range map[string]bool{
		`{"MechaInfo":{"NewField":[1,2]},"mechainfo":{}}`: true,
		`{"mechainfo":{},"MechaInfo":{"NewField":[1,2]}}`: true,
		`{"MechaInfo":{"GroupID":[1,2]}}`:                 true, // a known name, but of another object
		`{"MechaInfo":{"Rateing":[1,2,3]}}`:               true,
		`{"MechaInfo":{},"mechainfo":{"NewField":[1,2]}}`: false,
		`{"MechaInfo":{"UserType":[1,2]},"NewField":1}`:   false,
	} {
		if actual := hasUnknownSeats(wire.Frame{Command: wire.CmdRequestJoin, Body: []byte(body)}); actual != expected {
			t.Errorf("%s: result is %v, expected %v", body, actual, expected)
		}
	}
}

func TestWaitingState(t *testing.T) {
	for ordered, expected := range map[wire.ClientStateID]wire.ClientStateID{
		wire.StateRequest: wire.StateRequest, wire.StateJoined: wire.StateFinishSetting,
		wire.StateToReady: wire.StateBeginPlay, wire.StateAllBeginPlay: wire.StateReady,
		wire.StateSync: wire.StateFinishPlay, wire.StateNews: wire.StateNewsEnd, wire.StateResult: wire.StateResult,
		-1: -1, 20: 20,
	} {
		if actual := WaitingState(ordered); actual != expected {
			t.Errorf("WaitingState(%v) is %v, expected %v", ordered, actual, expected)
		}
	}
}
