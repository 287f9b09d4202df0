package partylink

import (
	"time"

	"github.com/partylinkd/partylinkd/wire"
)

// A Mover is the side that decides on a change of state.
type Mover uint8

// The movers.
const (
	ByClient Mover = iota + 1
	ByHost
)

// A stateRule is one row of the state table.
type stateRule struct {
	next wire.ClientStateID // when all goes well
	by   Mover
	// limit is how long the state may last. A cabinet has no such limits, so
	// they are generous wherever a person or a song takes time.
	limit time.Duration
}

var stateRules = [...]stateRule{
	wire.StateFirst:         {wire.StateSetup, ByClient, 0},
	wire.StateSetup:         {wire.StateWait, ByClient, 0},
	wire.StateWait:          {wire.StateConnect, ByClient, 0},
	wire.StateConnect:       {wire.StateRequest, ByClient, 3 * time.Second},
	wire.StateRequest:       {wire.StateJoined, ByHost, 10 * time.Second},
	wire.StateJoined:        {wire.StateFinishSetting, ByClient, 10 * time.Minute},
	wire.StateFinishSetting: {wire.StateToReady, ByHost, 10 * time.Minute},
	wire.StateToReady:       {wire.StateBeginPlay, ByClient, 2 * time.Minute},
	wire.StateBeginPlay:     {wire.StateAllBeginPlay, ByHost, 2 * time.Minute},
	wire.StateAllBeginPlay:  {wire.StateReady, ByClient, 2 * time.Minute},
	wire.StateReady:         {wire.StateSync, ByHost, 2 * time.Minute},
	wire.StateSync:          {wire.StatePlay, ByClient, time.Minute},
	wire.StatePlay:          {wire.StateFinishPlay, ByClient, MaxSongLength + time.Minute},
	wire.StateFinishPlay:    {wire.StateNews, ByHost, MaxSongLength + time.Minute},
	wire.StateNews:          {wire.StateNewsEnd, ByClient, 2 * time.Minute},
	wire.StateNewsEnd:       {wire.StateResult, ByHost, 2 * time.Minute},
	wire.StateResult:        {wire.StateWait, ByClient, 10 * time.Second},
	wire.StateDisconnected:  {wire.StateWait, ByClient, 0},
	wire.StateFinish:        {wire.StateWait, ByClient, 0},
	wire.StateError:         {wire.StateWait, ByClient, 0},
}

// MaxSongLength is the longest song that a party waits for.
const MaxSongLength = 15 * time.Minute

// Allowed reports whether a client may go from one state to another on the
// word of the given side.
func Allowed(from, to wire.ClientStateID, by Mover) bool {
	switch {
	case from < 0 || int(from) >= len(stateRules) || from == to:
		return false
	case stateRules[from].next == to && stateRules[from].by == by:
		return true
	case by == ByHost: // the host's player may start before a guest is done
		return from == wire.StateJoined && to == wire.StateToReady
	}
	changesMind := from == wire.StateFinishSetting && to == wire.StateJoined
	return by == ByClient && (changesMind || to.HasLeft())
}

// WaitingState returns the furthest state that a client may reach by itself after
// the host has ordered it into a state. It waits there for the next order. An
// undefined state is returned unchanged.
func WaitingState(ordered wire.ClientStateID) wire.ClientStateID {
	if ordered < 0 || int(ordered) >= len(stateRules) {
		return ordered
	}
	state := ordered
	for stateRules[state].by == ByClient && !stateRules[state].next.HasLeft() {
		state = stateRules[state].next
	}
	return state
}
