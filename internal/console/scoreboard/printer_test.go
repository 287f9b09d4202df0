package scoreboard_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/console/scoreboard"
	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/wire"
)

func follow(t *testing.T, printer *scoreboard.Printer, name string, kinds ...cab.EventKind) {
	mecha := wire.MechaInfo{Joined: true, Addr: netip.MustParseAddr("10.0.0.1"),
		Seats: [2]wire.Seat{{Entry: true, Name: name, UserID: 10420007}}}
	events := make(chan cab.Event, len(kinds))
	for i, kind := range kinds {
		party := partylink.Party{Members: [2]wire.MechaInfo{mecha}}
		party.Scores.Members[0].Seats[0].Achievement = wire.Achievement(i * 100_000)
		at := time.Unix(1e9, 0).Add(time.Duration(i) * wire.ReportInterval)
		events <- cab.Event{Kind: kind, At: at, Party: &party,
			Recruit: &partylink.Recruit{Mecha: mecha}}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // what is waiting is still printed
	if err := errors.Join(printer.Follow(ctx, "", events), printer.Close(t.Context())); err != nil {
		t.Fatal(err)
	}
}

func TestNamesStayTextAndIDsStayHidden(t *testing.T) {
	for _, style := range []scoreboard.Style{scoreboard.Plain, scoreboard.Live, scoreboard.JSON} {
		var out strings.Builder
		follow(t, scoreboard.New(&out, style), "A\x1b]0;x\a\u009b2J\u202e\rB", cab.RecruitHeard, cab.MembersChanged,
			cab.ScoresChanged, cab.Finished)
		if got := out.String(); strings.ContainsAny(got, "\a\u009b\u202e\r") || strings.Contains(got, "\x1b]") ||
			strings.Contains(got, "10420007") || strings.Count(got, "2J") < 4 {
			t.Errorf("style %d printed %q", style, got)
		}
	}
}

func TestOnlyALANHasAddressesWorthShowing(t *testing.T) {
	for worldLink, want := range map[bool]string{false: "A at 10.0.0.1 recruits", true: "A recruits"} {
		var out strings.Builder
		printer := scoreboard.New(&out, scoreboard.Plain)
		printer.WorldLink = worldLink
		if follow(t, printer, "A", cab.RecruitHeard); !strings.Contains(out.String(), want) {
			t.Errorf("got %q; want %q in it", &out, want)
		}
	}
}

func TestPlainShowsScoresOnceASecond(t *testing.T) {
	var out strings.Builder
	s := cab.ScoresChanged
	follow(t, scoreboard.New(&out, scoreboard.Plain), "ＡＢＣ", s, s, s, s, s, s)
	if got := out.String(); strings.Count(got, "\n") != 2 || !strings.Contains(got, "ABC 40.0000%") ||
		strings.Contains(got, "\x1b") {
		t.Errorf("got %q", got)
	}
}

func TestALogLineGoesAboveTheBoard(t *testing.T) {
	var out strings.Builder
	printer := scoreboard.New(&out, scoreboard.Live)
	follow(t, printer, "ABC", cab.ScoresChanged)
	board := out.String()
	fmt.Fprintln(printer.Above(&out), "a warning")
	if want := board + "\x1b[2F\x1b[Ja warning\n" + board; out.String() != want {
		t.Errorf("got %q; want %q", &out, want)
	}
}

func TestEventsThatAreNotReadAreCounted(t *testing.T) {
	for style, want := range map[scoreboard.Style]string{
		scoreboard.JSON: `{"event":"lost","count":903}`, scoreboard.Plain: "903 events are missing",
	} {
		synctest.Test(t, func(t *testing.T) {
			reader, writer := io.Pipe()
			printer, events := scoreboard.New(writer, style), make(chan cab.Event)
			go printer.Follow(t.Context(), "", events)
			for range 5000 {
				events <- cab.Event{Kind: cab.PhaseChanged, Phase: cab.Running}
				synctest.Wait()
			}
			go func() { writer.CloseWithError(printer.Close(t.Context())) }()
			if out, err := io.ReadAll(reader); err != nil || !strings.Contains(string(out), want) {
				t.Errorf("got %v and no %q", err, want)
			}
		})
	}
}

func TestFollowFailsWithItsOutput(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	printer, events := scoreboard.New(writer, scoreboard.JSON), make(chan cab.Event, 1)
	defer printer.Close(t.Context())
	events <- cab.Event{}
	if err := printer.Follow(t.Context(), "", events); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestSongsHaveTheirTitlesAndPlainLinesTheirDates(t *testing.T) {
	var out strings.Builder
	printer, events := scoreboard.New(&out, scoreboard.Plain), make(chan cab.Event, 1)
	at, party := time.Date(2026, 3, 14, 20, 15, 0, 0, time.UTC), &partylink.Party{State: wire.StateConnect, Music: 834}
	events <- cab.Event{Kind: cab.StateChanged, At: at, Party: party, Title: "Night Drive"}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := errors.Join(printer.Follow(ctx, "", events), printer.Close(t.Context()))
	if want := "2026-03-14 20:15:00 recruiting for music 834 (Night Drive)\n"; err != nil || out.String() != want {
		t.Errorf("got %q, %v", &out, err)
	}
}
