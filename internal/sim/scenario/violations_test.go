package scenario_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/sim/scenario"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

func TestOutsideViolationFailsLANRun(t *testing.T) {
	// 300 surprises exceed the monitor's limit of findings.
	for _, surpriseCount := range []int{0, 300} {
		synctest.Test(t, func(t *testing.T) {
			l := cabtest.NewLAN(t)
			l.NodeAt("192.168.172.11/16").Cab(cab.Config{Role: cab.Host, SongLength: 20 * time.Second})
			time.AfterFunc(15*time.Second, func() {
				broadcast := func(index int, data []byte) {
					node := l.Memory().MustAdd(fmt.Sprintf("192.168.%d.%d/16", index/200, 1+index%200))
					port := test.Must(node.ListenPacket(wire.PartyPort))
					defer port.Close()
					port.Broadcast(data)
					time.Sleep(time.Millisecond)
				}
				for index := range surpriseCount {
					broadcast(index, test.Must(wire.Plain().Seal(nil, wire.Frame{Command: 77, Body: []byte("{}")})))
				}
				broadcast(surpriseCount, []byte("\xff\xff\x00\x00"))
			})
			guest := l.NodeAt("192.168.172.99/16")
			s := test.Must(load(t, "[[cab]]\nname = 'BOB'\nrole = 'join'"))
			options := scenario.Options{Networks: []lan.Network{guest}, Codec: l.Codec(), Progress: io.Discard}
			report := test.Must(scenario.Run(t.Context(), s, options))
			var junit strings.Builder
			report.WriteJUnit(&junit)
			if report.OK || report.PartiesFinished != 1 || strings.Count(junit.String(), "<failure") != 1 ||
				len(report.Findings) <= min(surpriseCount, 256) {
				t.Errorf("%d findings and %d parties:\n%s", len(report.Findings), report.PartiesFinished, &junit)
			}
		})
	}
}

// Neither a faulty network nor a faulty partner makes a correct cab commit a violation.
func TestScenarioFaultsCauseNoUnintendedViolation(t *testing.T) {
	intendedCount := 0
	for _, fault := range []string{
		"partition = true", "disconnect = true", "leave = true", "loss = 0.5", "delay = '4s'", "jitter = '2s'",
		"reset = 0.1", "split = 0.5\njoin = 0.5", "drop_heartbeats = true", "skip_every = 2", "stall_in = 'Play'",
		"wrong_version = true", "wrong_group = true", "wrong_music = true",
	} {
		for _, target := range []string{"'ALICE'", "'BOB'", "'ALICE'\nwhen = 'Play'", "'BOB'\nwhen = 'Play'"} {
			s, err := load(t, strings.Replace(pair, "role", "song_length = '20s'\nrole", 1)+
				"[[fault]]\ncab = "+target+"\n"+fault)
			report := run(t, s, err)
			if result := report.Expectations[len(report.Expectations)-1]; !result.OK {
				t.Errorf("%q on %q: %+v", fault, target, result)
			}
			if slices.ContainsFunc(report.Findings, func(f check.Finding) bool { return f.Kind == check.Violation }) {
				intendedCount++
			}
		}
	}
	if intendedCount == 0 {
		t.Error("no fault caused a violation")
	}
}
