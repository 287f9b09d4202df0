package check_test

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/wire"
)

// A guest responds to a measurement that its host has not requested.
func Example() {
	host, guest := netip.MustParseAddr("192.168.1.10"), netip.MustParseAddr("192.168.1.11")
	session := check.NewSession(time.Time{}, host, guest, func(f check.Finding) {
		fmt.Println(f.Kind, f.Rule, f.From, f.Command)
	})
	session.FromGuest(check.Frame{Command: wire.CmdResponseMeasure, Body: []byte("{}")})
	// Output: violation surplus_measure 192.168.1.11 ResponseMeasure
}

// A newer build adds a member to every frame, which is reported once.
func ExampleSet() {
	frame := check.Frame{Command: wire.CmdClientState, Body: []byte(`{"State":5,"RivalUserId":10420007}`)}
	var findings check.Set
	for range 3 {
		check.Body(frame, func(f check.Finding) { findings.Add(f) })
	}
	var redactor check.Redactor
	for _, f := range findings.List() {
		fmt.Println(f.Kind, f.Rule, redactor.Finding(f).RedactedBody)
	}
	// Output: surprise member {"State":5,"RivalUserId":<user id>}
}
