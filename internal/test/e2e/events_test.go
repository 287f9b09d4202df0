package e2e

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

// readEvents connects curl to the event stream on a port of host.
func readEvents(t *testing.T, host *testbed.Host, server *testbed.Process, port string) *testbed.Process {
	testbed.NeedProgram(t, "curl")
	server.Await("serving the status page")
	reader := host.Start("curl", "--silent", "--no-buffer", "--noproxy", "*", "http://127.0.0.1:"+port+"/api/events")
	reader.Await(": connected")
	return reader
}

// assertEventKinds waits for the stream to end in good order, and compares its kinds with expected.
func assertEventKinds(t *testing.T, reader *testbed.Process, expected string) {
	t.Helper()
	reader.Succeed()
	var kinds []string
	eventPattern := regexp.MustCompile(`event: (\w+)\ndata: (.*)\n\n`)
	for _, match := range eventPattern.FindAllStringSubmatch(reader.Stdout(), -1) {
		var data struct{ Event string }
		if err := json.Unmarshal([]byte(match[2]), &data); err != nil || data.Event != match[1] {
			t.Errorf("%s has data %s: %v", match[1], match[2], err)
		}
		kinds = append(kinds, match[1])
	}
	if actual := strings.Join(kinds, " "); actual != expected {
		t.Errorf("events are %q, expected %q", actual, expected)
	}
}

const oneSongEvents = "recruit_started party_started recruit_ended party_ended"

func TestHubAndCabStreamEventsWithoutPrivateData(t *testing.T) {
	m := newHubMachine(t)
	hubReader := readEvents(t, m.Host, m.hub, "8080")
	const lobby = worldLinkURL + "/r/our-private-lobby"
	virtualCab := m.Partylinkd("cab", "--worldlink", lobby, "--role", "join", "--partner", "any",
		"--join-after", "0s", "--songs", "1", "--song-length", "2s", "--http", "8081")
	cabReader := readEvents(t, m.Host, virtualCab, "8081")
	m.Refcab("host", "--worldlink", lobby, "--song-seconds", "2", "--user-id", "10420007").Finish()
	virtualCab.Succeed()
	cabReader.Succeed()
	// A WorldLink client learns of a recruit's end by polling, so that may follow the party's.
	for kind := range strings.FieldsSeq(oneSongEvents) {
		if count := strings.Count(cabReader.Stdout(), "event: "+kind); count != 1 {
			t.Errorf("the cab sent %s %d times", kind, count)
		}
	}
	m.hub.Stop()
	assertEventKinds(t, hubReader, "party_started party_ended")
	if count := strings.Count(hubReader.Stdout(), `"unlisted":true`); count != 2 {
		t.Errorf("%d events are marked unlisted, expected 2", count)
	}
	private := regexp.MustCompile(`10420007|our-private-lobby|\d+\.\d+\.\d+\.\d+`)
	if leak := private.FindString(hubReader.Stdout() + cabReader.Stdout()); leak != "" {
		t.Errorf("an event has %q", leak)
	}
}

func TestDocumentedProgramAnnouncesHubRecruit(t *testing.T) {
	m := newHubMachine(t)
	page := string(test.Must(os.ReadFile(testbed.Path("docs", "events.md"))))
	program := regexp.MustCompile("(?s)```python\n(.*?)```").FindStringSubmatch(page)[1]
	if lineCount := strings.Count(program, "\n"); lineCount > 10 {
		t.Errorf("the program has %d lines, expected at most 10", lineCount)
	}
	reader := readEvents(t, m.Host, m.hub, "8080")
	// The hook reports the response header, after which the program receives every event.
	const reportConnection = `import http.client, sys
begin = http.client.HTTPResponse.begin
http.client.HTTPResponse.begin = lambda self: (begin(self), print("subscribed", file=sys.stderr, flush=True))
`
	announcer := m.Start("python3", "-c", reportConnection+program)
	announcer.Await("subscribed")
	m.Partylinkd("cab", "--worldlink", worldLinkURL, "--role", "host", "--music", "834", "--name", "ALICE",
		"--songs", "1", "--song-length", "2s")
	m.game("join", "--song-seconds", "2").Finish()
	m.hub.Stop()
	announcer.Succeed()
	if lines := announcer.Stdout(); !regexp.MustCompile(`^'(ALICE|ＡＬＩＣＥ)'.* 834\n$`).MatchString(lines) {
		t.Errorf("the program printed %q", lines)
	}
	assertEventKinds(t, reader, oneSongEvents)
}

func TestBridgeStreamsAllSixEvents(t *testing.T) {
	star := newBridgeStar(t)
	home := star.keyedSite("--http", "8080")
	reader := readEvents(t, home.machine, home.bridge, "8080")
	arcade := star.keyedSite()
	startBridgedSong(newBridgedCab(home.lan, stockCab), newBridgedCab(arcade.lan, stockCab),
		"--delivery", "server", "--setting", "host").finish(t)
	reader.Await("event: party_ended")
	arcade.bridge.Kill()
	reader.Await("event: site_down")
	home.bridge.Stop()
	assertEventKinds(t, reader, "site_up "+oneSongEvents+" site_down")
}
