package e2e

import (
	"regexp"
	"strconv"
	"testing"
	"time"
)

// The guest's site is off the internet for 30 s, and comes back at another address.
func TestBridgeRidesOutAnOutage(t *testing.T) {
	star := newBridgeStar(t)
	a, b := star.keyedSite(), star.keyedSite()
	awaitBridging(a, b)
	song := startBridgedSong(newBridgedCab(a.lan, stockCab), newBridgedCab(b.lan, stockCab), "--song-seconds", "36",
		"--verbose")
	song.guest.AwaitCount("<- PartyPlayInfo", 4)
	b.machine.IP("address flush dev wan0")
	time.Sleep(30 * time.Second)
	b.machine.IP("address add 203.0.113.77/24 dev wan0")

	host, _ := song.finish(t)
	notes := 0
	for _, cab := range []string{song.host.Stderr(), song.guest.Stderr()} {
		notes += notesReported(cab)
	}
	if final := host.Songs[0].Final; final.Chain != notes || final.MaxChain != notes || !final.IsFullChain {
		t.Errorf("the cabs hit %d notes, but the chain is %+v", notes, final)
	}
}

var sentCombo = regexp.MustCompile(`-> ClientPlayInfo .*?'Combos': \[(\d+)`)

// notesReported adds up the notes in a reference cab's trace.
func notesReported(trace string) (notes int) {
	for _, match := range sentCombo.FindAllStringSubmatch(trace, -1) {
		n, _ := strconv.Atoi(match[1])
		notes += n
	}
	return notes
}
