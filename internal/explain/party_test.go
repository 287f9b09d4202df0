package explain

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
	"github.com/partylinkd/partylinkd/partylink/history"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

func TestEveryCodeAndStageIsWordedAndDocumented(t *testing.T) {
	source := string(test.Must(os.ReadFile(testbed.Path("partylink/record/cause.go"))))
	manual := string(test.Must(os.ReadFile(testbed.Path("docs/history.md"))))
	declarations := regexp.MustCompile(`(?:Code|Stage) += "(\w+)"`).FindAllStringSubmatch(source, -1)
	if expected := len(causeTemplates) + len(stageTemplates); len(declarations) != expected {
		t.Errorf("found %d codes and stages, expected %d", len(declarations), expected)
	}
	for _, match := range declarations {
		name := match[1]
		if causeTemplates[record.Code(name)] == "" && stageTemplates[record.Stage(name)] == "" {
			t.Errorf("%s has no template", name)
		}
		if !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("%s is not in docs/history.md", name)
		}
		text := Cause(record.Cause{Code: record.Code(name), Stage: record.Stage(name)})
		if strings.Contains(text, "<no value>") || strings.Contains(text, "template:") {
			t.Errorf("%s is worded as %q", name, text)
		}
	}
}

func TestCauseKeepsPlayerAndSiteAsText(t *testing.T) {
	text := Cause(record.Cause{Code: record.NoHeartbeat, Role: record.Guest, Player: "{{.x}}\x1b[2J", Site: "west"})
	if !strings.Contains(text, "{{.x}}") || !strings.Contains(text, "west") || strings.Contains(text, "\x1b") {
		t.Errorf("worded as %q", text)
	}
}

func TestPartyWithoutCauseKeepsStoredReason(t *testing.T) {
	const line = `{"format":1,"outcome":"broken","reason":"closed by the peer with the guest in Play","members":[]}`
	for party, err := range history.Read(strings.NewReader(line)) {
		if err != nil || party.Reason == "" || PartyEnd(&party) != party.Reason {
			t.Errorf("read %+v, %v", party, err)
		}
	}
}

func TestTruncatedCaptureNamesBothStates(t *testing.T) {
	party := record.Party{
		Cause:   record.Cause{Code: record.CaptureEnded, State: wire.StateJoined},
		Members: []record.Member{{State: wire.StateToReady}, {State: wire.StateConnect}},
	}
	text := PartyEnd(&party)
	if !strings.Contains(text, wire.StateToReady.String()) || !strings.Contains(text, wire.StateJoined.String()) {
		t.Errorf("worded as %q", text)
	}
}
