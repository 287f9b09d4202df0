package explain

import (
	"fmt"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// causeTemplates words each code as a clause. See [Cause] for the fields.
var causeTemplates = map[record.Code]string{
	record.MemberLeft:       "{{.member}} left the party{{.when}}",
	record.HostKicked:       "{{.member}} kicked the guest or canceled the party{{.when}}",
	record.JoinRejected:     "{{.member}} refused the join",
	record.ConnectionClosed: "the cab of {{.member}} closed its connection{{.when}}",
	record.NoHeartbeat:      "the cab of {{.member}} sent no heartbeat{{.when}}",
	record.Stuck:            "the cab of {{.member}} was stuck in {{.state}} for {{.duration}}",
	record.ProtocolError:    "the cab of {{.member}} broke the protocol{{.when}}",
	record.Unreachable:      "the cab of {{.member}} could not be reached; check that it runs, and its firewall",
	record.Reconnected:      "{{.member}} connected again{{.when}}",
	record.CabStopped:       "the virtual cab of {{.member}} was stopped{{.when}}",
	record.LinkLost:         "the link{{if .role}} to {{.member}}{{end}} was lost{{.when}}",
	record.LinkStalled:      "the link stalled{{.when}}",
	record.Banned:           "the hub banned {{.member}}{{.when}}",
	record.BridgeBanned:     "the hub banned the bridge of {{.member}}{{.when}}",
	record.BridgeStopped:    "the bridge of {{.member}} stopped or lost its LAN{{.when}}",
	record.HubStopped:       "the hub stopped{{.when}}",
	record.RelayClosed:      "a bridge or a hub ended the session{{if .role}} with {{.member}}{{end}}{{.when}}",
	record.IdleTimeout:      "the session fell silent{{.when}}",
	record.CaptureEnded:     "the capture ended{{.when}}",
}

// unknownCauseTemplate is for a code from a site with a later release.
const unknownCauseTemplate = "the session{{if .role}} with {{.member}}{{end}} ended{{.when}}: {{.code}}"

// stageTemplates precede the clause of the code.
var stageTemplates = map[record.Stage]string{
	record.NoJoinRequest:        "no request to join was sent, and ",
	record.NoJoinResponse:       "the request to join had no answer, which is how a cab treats another version or key; ",
	record.NotCaptured:          "the capture does not show how the party ended; ",
	record.EstimatedNoSong:      "the sizes suggest no song; ",
	record.EstimatedJoinRequest: "the sizes suggest a request to join, but no song; ",
	record.EstimatedKick:        "the sizes suggest a kick before any song; ",
	record.EstimatedPartialSong: "the sizes suggest about {{.duration}} of a song, but not its end; ",
	record.EstimatedWholeSong:   "the sizes suggest a song of about {{.duration}}, played to the end; ",
}

// Cause words why a party ended, as a clause without control characters. It
// returns "" for the zero value.
func Cause(cause record.Cause) string {
	if cause.Code == "" {
		return ""
	}
	source, ok := causeTemplates[cause.Code]
	if !ok {
		source = unknownCauseTemplate
	}
	return render(stageTemplates[cause.Stage]+source+"{{with .detail}} ({{.}}){{end}}", diag.Fields{
		"code": cause.Code, "role": cause.Role, "member": formatMember(cause), "state": cause.State,
		"when": formatState(cause.State), "detail": strings.ReplaceAll(cause.Detail, "_", " "),
		"duration": time.Duration(cause.Seconds * float64(time.Second)),
	})
}

// PartyEnd words why party ended. A party from an older history has only its reason.
func PartyEnd(party *record.Party) string {
	if party.Cause.Code == "" {
		return party.Reason
	}
	return Cause(party.Cause) + formatLastStates(party)
}

// formatLastStates names both members' states if the party ended while it waited for
// one of them, since the states show which. Otherwise it returns "".
func formatLastStates(party *record.Party) string {
	cause := party.Cause
	wasWaiting := cause.Code == record.CaptureEnded || cause.Code == record.IdleTimeout
	if !wasWaiting || cause.State == wire.StateFirst {
		return ""
	}
	if len(party.Members) == 0 || party.Members[0].State == wire.StateFirst {
		return fmt.Sprintf(", with the guest in %v", cause.State)
	}
	return fmt.Sprintf(", with the host in %v and the guest in %v", party.Members[0].State, cause.State)
}

// addCauseText words the cause that [record.Cause.AddToEvent] attached to event, if any.
func addCauseText(event *zerolog.Event) {
	if cause, ok := record.CauseFromEvent(event); ok {
		event.Str("cause", Cause(cause))
	}
}

// formatMember returns a phrase such as "the guest BOB at west".
func formatMember(cause record.Cause) string {
	phrase := "the " + string(cause.Role)
	if cause.Role == "" {
		phrase = "a member"
	}
	if cause.Player != "" {
		phrase += " " + cause.Player
	}
	if cause.Site != "" {
		phrase += " at " + cause.Site
	}
	return phrase
}

// formatState returns the phase of a party that state belongs to, after a space.
func formatState(state wire.ClientStateID) string {
	switch {
	case state < wire.StateConnect || state > wire.StateResult:
		return ""
	case state < wire.StateJoined:
		return " during the join"
	case state < wire.StateToReady:
		return " before the song"
	case state < wire.StatePlay:
		return " while the song was loading"
	case state == wire.StatePlay:
		return " during the song"
	}
	return " after the song"
}
