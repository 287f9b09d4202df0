package decode

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"time"

	"github.com/partylinkd/partylinkd/internal/capture"
	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// A publicReport is what --report writes. It has no names, user ids,
// addresses, times of day or names of files and interfaces.
type publicReport struct {
	out    *bufio.Writer
	asJSON bool

	Type      string                   `json:"type"`
	Version   string                   `json:"partylinkd"`
	Parties   map[record.Outcome]int64 `json:"parties"`
	Partial   int64                    `json:"partial_parties"`
	NotOpened int64                    `json:"sealed_frames"`
	Whole     bool                     `json:"whole_capture"`
	// NoGameTraffic lists the protocols and ports of a capture that has no packet of the game.
	NoGameTraffic *explain.Finding `json:"no_game_traffic,omitempty"`
	Evidence
	Violations []check.Finding `json:"violations"`
	Surprises  []check.Finding `json:"surprises"`
}

func (r *publicReport) Event(*Event) {}

func (r *publicReport) Party(party *Party) {
	if r.Parties == nil {
		r.Parties = make(map[record.Outcome]int64)
	}
	r.Parties[party.Outcome]++
	if party.Partial {
		r.Partial++
	}
}

func (r *publicReport) finish(s Summary) error {
	r.Type, r.NotOpened, r.Evidence = "report", s.Sealed, s.Evidence
	r.Violations, r.Surprises, r.Whole = s.Violations, s.Surprises, !s.Snapped() && s.Damage == ""
	anonymize(r.Violations, r.Surprises)
	for _, l := range s.LANs {
		if len(l.Findings) > 0 && l.Findings[0].Kind == capture.NoGameTraffic {
			r.NoGameTraffic = &l.Findings[0]
		}
	}
	if r.asJSON {
		return text.WriteJSON(r.out, r)
	}
	var versions []string
	for _, v := range r.Versions {
		versions = append(versions, v.String())
	}
	fmt.Fprintf(r.out, "partylinkd: %s\n", r.Version)
	fmt.Fprintf(r.out, "Game:       %s\n", cmp.Or(strings.Join(versions, "; "), "not seen"))
	fmt.Fprintf(r.out, "Frames:     %d read from games, %d encrypted and not opened\n", r.Frames, r.NotOpened)
	fmt.Fprintf(r.out, "Parties:    %s; %d captured only in part\n", cmp.Or(text.FormatCounts(r.Parties), "none"), r.Partial)
	if !r.Whole {
		fmt.Fprintln(r.out, "The capture is damaged, or its snap length has cut packets.")
	}
	if r.NoGameTraffic != nil {
		text.WriteProse(r.out, "", r.NoGameTraffic.Problem+" "+r.NoGameTraffic.Fix)
	}
	if r.NotOpened > 0 {
		fmt.Fprintln(r.out, "Give the games' --key-file to report on the encrypted frames.")
	}
	fmt.Fprintln(r.out, "\nAssumptions:")
	for i, a := range r.Assumptions {
		fmt.Fprintln(r.out)
		text.WriteProse(r.out, fmt.Sprintf("%2d. ", i+1), a.Text+".")
		text.WriteProse(r.out, "    ", fmt.Sprintf("%s: %s.", a.Verdict, a.Evidence))
	}
	printChecked(r.out, r.Violations, r.Surprises)
	return nil
}

// anonymize takes the time from findings, and numbers their senders from 0.0.0.1.
// Even an address that looks private may be one that WorldLink made from a keychip.
func anonymize(lists ...[]check.Finding) {
	numbers := make(map[netip.Addr]netip.Addr)
	for _, findings := range lists {
		for i := range findings {
			f := &findings[i]
			if f.From.IsValid() && !numbers[f.From].IsValid() {
				numbers[f.From] = wire.AddrFromUint32(uint32(len(numbers) + 1))
			}
			f.At, f.From = time.Time{}, numbers[f.From]
		}
	}
}

// printChecked lists violations and surprises. Those of one frame share its body.
func printChecked(w io.Writer, violations, surprises []check.Finding) {
	for kind, findings := range [][]check.Finding{violations, surprises} {
		noun := [...]string{"violation", "surprise"}[kind]
		if len(findings) == 0 {
			fmt.Fprintf(w, "\nNo %ss.\n", noun)
			continue
		}
		fmt.Fprintf(w, "\n%s:\n", text.FormatCount(len(findings), noun))
		for i, f := range findings {
			fmt.Fprintf(w, "\n%2d. %s\n", i+1, text.Clean(f.Describe()))
			if last := i+1 == len(findings); f.RedactedBody != "" && (last || findings[i+1].Frame != f.Frame ||
				findings[i+1].RedactedBody != f.RedactedBody) {
				fmt.Fprintf(w, "    %s\n", f.RedactedBody)
			}
		}
	}
}
