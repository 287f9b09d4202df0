package decode

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/partylinkd/partylinkd/internal/capture"
	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/wire"
)

// maxVersions is how many pairs of versions are listed.
const maxVersions = 16

// A Verdict is what a capture says of an assumption.
type Verdict string

// The verdicts.
const (
	Confirmed    Verdict = "confirmed"
	Contradicted Verdict = "contradicted"
	NotSeen      Verdict = "not seen"
)

// An Assumption is an open question of the protocol, and a capture's answer.
type Assumption struct {
	Text    string  `json:"assumption"`
	Verdict Verdict `json:"verdict"`
	// Evidence says what was seen or, if nothing was, what would settle it.
	Evidence string `json:"evidence"`
}

// Evidence is what a capture shows of the games in it. Frames that a recording
// marks as the program's own do not count.
type Evidence struct {
	Frames      int64           `json:"frames"`
	Versions    []wire.Versions `json:"game_versions"`
	Assumptions []Assumption    `json:"assumptions"`
}

// An answer holds the first evidence for an assumption, and the first against it.
type answer struct{ confirmed, contradicted string }

func (a *answer) confirm(format string, args ...any) {
	if a.confirmed == "" {
		a.confirmed = fmt.Sprintf(format, args...)
	}
}

func (a *answer) contradict(format string, args ...any) {
	if a.contradicted == "" {
		a.contradicted = fmt.Sprintf(format, args...)
	}
}

func (a answer) to(assumption, needed string) Assumption {
	switch {
	case a.contradicted != "":
		return Assumption{assumption, Contradicted, a.contradicted}
	case a.confirmed != "":
		return Assumption{assumption, Confirmed, a.confirmed}
	}
	return Assumption{assumption, NotSeen, "it takes " + needed}
}

// evidence gathers the answers.
type evidence struct {
	frames   int64
	versions []wire.Versions

	userType, layouts, achievement, repeat, versioning, queue answer
	// rosterFits is the weaker evidence for userType.
	rosterFits answer

	// newBuild has the commands that games sent in sessions of the new layout.
	newBuild [wire.CmdAdvertiseGo + 1]bool
	seats    capture.Recent[cabKey, [2]wire.Seat] // as each cab gave them in JSON
	recruits capture.Recent[cabKey, heardRecruit]
}

type cabKey struct {
	lan  string
	addr netip.Addr
}

type heardRecruit struct {
	at    time.Time
	ticks wire.Ticks
}

// songCommands are those with a body that a finished song shows of its two cabs.
var songCommands = []wire.Command{
	wire.CmdRequestJoin, wire.CmdClientState, wire.CmdClientPlayInfo, wire.CmdFinishNews,
	wire.CmdJoinResult, wire.CmdPartyMemberState, wire.CmdStartClientState, wire.CmdStartPlay, wire.CmdPartyPlayInfo,
}

func (v *evidence) addFrame(e *Event) {
	if e.Command != wire.CmdPartyMemberInfo {
		for _, mecha := range check.Mechas(e.Message) {
			v.seats.Put(cabKey{e.LAN, mecha.Addr}, mecha.Seats)
		}
	}
	if e.own {
		return
	}
	v.frames++
	if max(e.Versions.ROM, e.Versions.Data) >= check.LargeNumber { // another header would put anything there
		v.versioning.contradict("frame %d has a large number in their place", e.Packet)
	} else if !slices.Contains(v.versions, e.Versions) && len(v.versions) < maxVersions {
		v.versions = append(v.versions, e.Versions)
		if followsPattern(e.Versions) {
			v.versioning.confirm("frame %d has %v", e.Packet, e.Versions)
		} else {
			v.versioning.contradict("frame %d has %v", e.Packet, e.Versions)
		}
	}
	switch m := e.Message.(type) {
	case *wire.ClientPlayInfo:
		v.addAchievement(e, max(m.Seats[0].Achievement, m.Seats[1].Achievement))
	case *wire.PartyPlayInfo:
		for _, member := range &m.Members {
			if member.Addr == e.From.Addr() { // the guest's own reports speak for it
				v.addAchievement(e, max(member.Seats[0].Achievement, member.Seats[1].Achievement))
			}
		}
	}
}

func followsPattern(v wire.Versions) bool {
	minor, dataMinor := v.ROM/1000-1000, v.Data/1000-1000
	return minor < 100 && v.ROM%1000 == 0 && (dataMinor == minor || dataMinor == minor-minor%5) && v.Data%1000 <= 26
}

func (v *evidence) addAchievement(e *Event, achievement wire.Achievement) {
	if achievement > wire.MaxUtageAchievement {
		v.achievement.contradict("frame %d has more", e.Packet)
	} else if achievement > wire.MaxAchievement {
		v.achievement.confirm("frame %d has %v", e.Packet, achievement)
	}
}

// addSessionFrame follows addFrame. The layout is the one in which the guest asked to join.
func (v *evidence) addSessionFrame(e *Event, layout wire.Layout) {
	if e.own || layout != wire.LayoutNew || !e.Command.Known() {
		return
	}
	v.newBuild[e.Command] = true
	if e.Command != wire.CmdPartyMemberInfo {
		return
	}
	roster, fits := e.Message.(*wire.PartyMemberInfo)
	if !fits {
		v.userType.contradict("the PartyMemberInfo in frame %d does not fit that layout", e.Packet)
		return
	}
	lastThree := func(s wire.Seat) [3]int32 { return [...]int32{s.Class, s.MaxClass, s.UserType} }
	for _, member := range &roster.Members {
		given, known := v.seats.Get(cabKey{e.LAN, member.Addr})
		for i, seat := range &member.Seats {
			switch {
			case !known || !seat.Entry || !given[i].Entry || seat.Name != given[i].Name:
			case lastThree(seat) != lastThree(given[i]):
				v.userType.contradict("a seat in frame %d does not end in the numbers of its JSON", e.Packet)
			case seat.UserType != seat.MaxClass:
				v.userType.confirm("the PartyMemberInfo in frame %d fits, and agrees with the cabs' JSON", e.Packet)
			}
		}
	}
	v.rosterFits.confirm("the PartyMemberInfo in frame %d fits, though no seat has values "+
		"that tell UserType from max class", e.Packet)
}

func (v *evidence) addFinding(f check.Finding, own bool) {
	isForm := slices.Contains([]check.Rule{check.Member, check.Layout, check.Length, check.Malformed}, f.Rule)
	if isForm && !own && f.Command.Known() && (f.Command != wire.CmdPartyMemberInfo || f.Rule != check.Layout) {
		v.layouts.contradict("the %v in frame %d differs", f.Command, f.Frame)
	}
}

func (v *evidence) addDatagram(e *Event, on *surveyedLAN) {
	var recruit *wire.RecruitInfo
	switch m := e.Message.(type) {
	case *wire.StartRecruit:
		recruit = &m.RecruitInfo
	case *wire.FinishRecruit:
		recruit = &m.RecruitInfo
	}
	if recruit == nil || recruit.Layout != wire.LayoutNew || e.own || on.relayed {
		return
	}
	key := cabKey{e.LAN, e.From.Addr()}
	last, _ := v.recruits.Get(key)
	v.recruits.Put(key, heardRecruit{e.At, recruit.StartTicks})
	switch pause := e.At.Sub(last.at); {
	case last.at.IsZero() || last.ticks != recruit.StartTicks:
	case e.Command == wire.CmdStartRecruit && (pause-wire.RecruitInterval).Abs() < 250*time.Millisecond:
		v.repeat.confirm("frame %d repeats one after %.1f s", e.Packet, pause.Seconds())
	case pause > 3*wire.RecruitInterval+time.Second:
		v.repeat.contradict("a recruit was not heard for the %.0f s before frame %d", pause.Seconds(), e.Packet)
	}
}

func (v *evidence) addBacklog(longest int, lost bool) {
	const inFlight = 8 // reports that were sent, and had not reached the queue
	if longest > check.QueueRoom && lost {
		v.queue.confirm("%d reports waited, and the host passed over some", longest)
	} else if longest > check.QueueRoom+inFlight {
		v.queue.contradict("%d reports waited, and the host used them all", longest)
	}
}

func (v *evidence) sum() Evidence {
	var unseen []string
	for _, command := range songCommands {
		if !v.newBuild[command] {
			unseen = append(unseen, command.String())
		}
	}
	if len(unseen) == 0 {
		v.layouts.confirm("every command of a song was seen, in its known form")
	}
	if v.repeat.confirmed != "" { // then a long pause is the capture's
		v.repeat.contradicted = ""
	}
	slices.SortFunc(v.versions, func(a, b wire.Versions) int {
		return cmp.Or(cmp.Compare(a.ROM, b.ROM), cmp.Compare(a.Data, b.Data))
	})
	v.userType.confirmed = cmp.Or(v.userType.confirmed, v.rosterFits.confirmed)
	return Evidence{Frames: v.frames, Versions: append([]wire.Versions{}, v.versions...), Assumptions: []Assumption{
		v.userType.to("In binary MechaInfo, each seat ends with UserType, as an i32 after max class",
			"a party hosted by a build that has UserType"),
		v.layouts.to("Newer builds have changed no other body", strings.Join(unseen, ", ")+" from such a build"),
		v.achievement.to("An achievement may reach 202 %", "a linked two-player Utage song"),
		v.repeat.to("Newer builds repeat a recruit every 5 s", "a recruit that stays up for 20 s"),
		v.versioning.to("A ROM version is 1.NN.00. Its data version has the same NN, "+
			"or NN rounded down to a multiple of 5, and a release of 0 to 26", "any frame that can be read"),
		v.queue.to("A host loses reports beyond 32 in its queue", "a host that falls more than 8 s behind its guest"),
		answer{}.to("KickBy counts None, Cancel, Start, Disconnect",
			"more than a capture, since cabinets do not send it"),
	}}
}
