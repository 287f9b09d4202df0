package record_test

import (
	"fmt"
	"time"

	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// A tracker follows the messages of a session, here until the guest leaves.
func ExampleTracker() {
	guest := wire.MechaInfo{Music: 834, Seats: [2]wire.Seat{{Entry: true, Name: "BOB"}}}
	var tracker record.Tracker
	for _, message := range []wire.Message{
		&wire.RequestJoin{Mecha: guest},
		&wire.JoinResult{Result: wire.JoinSuccess},
		&wire.ClientState{State: wire.StateJoined},
		&wire.ClientState{State: wire.StateWait},
	} {
		tracker.Add(time.Now(), message)
	}
	party := tracker.Party()
	fmt.Println(party.Music, party.Outcome)
	fmt.Println(party.Cause.Code, party.Cause.Role, party.Cause.Player, party.Cause.State)
	// Output:
	// 834 left
	// member_left guest BOB Joined
}
