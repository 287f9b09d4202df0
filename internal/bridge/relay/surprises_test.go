package relay

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/wire"
)

func TestSurprisesAreLoggedOnceAndRedacted(t *testing.T) {
	var log strings.Builder
	surprises := Surprises{Log: zerolog.New(&log)}
	for _, result := range []int{10420007, 10420007, 99} {
		body := fmt.Appendf(nil, `{"ResultID":%d}`, result)
		surprises.Inspect(wire.Frame{Command: wire.CmdJoinResult, Body: body}, wire.LayoutUnknown)
	}
	findings := surprises.All()
	if len(findings) != 1 || findings[0].Rule != check.Value || strings.Count(log.String(), `"finding":"surprise"`) != 1 {
		t.Errorf("findings are %v, and the log is %s", findings, &log)
	}
	if output := fmt.Sprintf("%#v %s", findings, &log); strings.Contains(output, "10420007") {
		t.Errorf("output is not redacted: %s", output)
	}
}

func TestSurprisesAreBounded(t *testing.T) {
	surprises := Surprises{Log: zerolog.Nop()}
	for i := range 2 * maxSurprises {
		body := fmt.Appendf(nil, `{"Member%d":0}`, i)
		surprises.Inspect(wire.Frame{Command: wire.CmdRequestMeasure, Body: body}, wire.LayoutUnknown)
	}
	if count := len(surprises.All()); count != maxSurprises {
		t.Errorf("%d findings, expected %d", count, maxSurprises)
	}
}
