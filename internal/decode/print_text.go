package decode

import (
	"bufio"
	"cmp"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/partylinkd/partylinkd/internal/console/surveyview"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/music"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// A printer leaves write errors in its buffer, which keeps the first.
type printer interface {
	Sink
	finish(Summary) error
}

// A view says what a printer includes.
type view struct {
	out      *bufio.Writer
	timeline bool
	showIDs  bool
	songs    music.Catalog
}

type timelineText struct {
	view
	listFindings bool

	started time.Time // the capture's first packet
	lan     string    // of the latest line
	last    *Event    // the latest frame
	columns map[route]string
}

type route struct {
	from, to netip.Addr
	service  string
}

func (p *timelineText) Event(e *Event) {
	if p.last == nil && !e.At.IsZero() {
		p.started = e.At.Add(-e.Elapsed)
		fmt.Fprintf(p.out, "Seconds since %s UTC:\n", p.started.UTC().Format("2006-01-02 15:04:05.000"))
	}
	if p.last == nil || e.Note == "" {
		p.last = e
	}
	if !p.timeline {
		return
	}
	if e.LAN != p.lan && e.Transport != Relay {
		p.lan = e.LAN
		fmt.Fprintf(p.out, "On %s:\n", lanTitle(e.LAN))
	}
	if !e.At.IsZero() {
		fmt.Fprintf(p.out, "%9.3f  ", e.Elapsed.Seconds())
	}
	if e.From.IsValid() || e.To.IsValid() {
		p.out.WriteString(p.columnsOf(e))
	}
	p.out.WriteString(e.Text())
	if p.showIDs && len(e.UserIDs()) > 0 {
		p.out.WriteString(", user ids " + strings.Join(e.UserIDs(), " "))
	}
	p.out.WriteByte('\n')
}

// columnsOf returns the ends and the service of an event. They take long to format, and repeat.
func (p *timelineText) columnsOf(e *Event) string {
	const maxRoutes = 4096
	key := route{e.From.Addr(), e.To.Addr(), serviceOf(e)}
	columns, known := p.columns[key]
	if !known {
		if p.columns == nil || len(p.columns) == maxRoutes {
			p.columns = make(map[route]string)
		}
		columns = fmt.Sprintf("%-15s > %-15s  %-9s  ", endOf(e.From), endOf(e.To), key.service)
		p.columns[key] = columns
	}
	return columns
}

func lanTitle(name string) string { return cmp.Or(text.Clean(name), "the untagged LAN") }

func endOf(end netip.AddrPort) string { return text.FormatCell(end.IsValid(), end.Addr()) }

var serviceNames = map[uint16]string{
	wire.PartyPort: "party", wire.SettingPort: "setting",
	wire.AdvertisePort: "advertise", wire.DeliveryPort: "delivery",
}

func serviceOf(e *Event) string {
	if e.Transport == Relay {
		return "relay"
	}
	return cmp.Or(serviceNames[e.To.Port()], serviceNames[e.From.Port()])
}

func (p *timelineText) Party(party *Party) {
	fmt.Fprintf(p.out, "\nParty of host %v and guest %v", party.Host, party.Guest)
	if party.Music != 0 {
		fmt.Fprintf(p.out, ", music %s", p.songs.Label(party.Music))
	}
	if !party.Began.IsZero() && !p.started.IsZero() {
		fmt.Fprintf(p.out, ", from %.3f to %.3f",
			party.Began.Sub(p.started).Seconds(), party.Ended.Sub(p.started).Seconds())
	}
	if party.Partial {
		p.out.WriteString(" (a part of it was not captured)")
	}
	p.out.WriteByte('\n')
	outcome := strings.ReplaceAll(string(party.Outcome), "_", " ")
	text.WriteProse(p.out, "  ", strings.ToUpper(outcome[:1])+outcome[1:]+": "+detailOf(party)+".")
	var rows [][]string
	for cab, player := range party.Players() {
		// The last scores of a song that went on unseen would pass for its result.
		scored := player.Rank > 0 && (party.Final || party.Outcome != record.Finished)
		rows = append(rows, []string{
			text.FormatCell(scored, fmt.Sprint("#", player.Rank)), text.FormatCell(cab.Addr.IsValid(), cab.Addr),
			text.FormatCell(player.Difficulty != wire.DifficultyNone, player.Difficulty),
			text.FormatCell(scored, player.Achievement),
			text.FormatCell(player.FullCombo != wire.FullComboNone, player.FullCombo),
			text.FormatCell(scored, fmt.Sprint(player.Misses, " missed")), player.Name,
		})
	}
	text.Table{Indent: "  ", Rows: rows}.Write(p.out)
	if party.MaxChain > 0 && party.Final {
		fmt.Fprintf(p.out, "  Longest chain %d", party.MaxChain)
		if party.FullChain {
			p.out.WriteString(", a full chain")
		}
		p.out.WriteString(".\n")
	}
}

func detailOf(party *Party) string {
	if party.Outcome == record.Finished && !party.Final {
		return "played to the end, but the final scores were not captured"
	}
	return cmp.Or(party.Reason, "played to the end")
}

func (p *timelineText) finish(s Summary) error {
	if s.Format == Hex {
		err := p.finishHex()
		p.printCheck(s)
		return err
	}
	if p.last != nil {
		p.out.WriteByte('\n')
	}
	fmt.Fprintf(p.out, "%s: %d read, %d encrypted and not opened, %d refused.", text.FormatCount(s.Frames, "frame"), s.Read,
		s.Sealed, s.Bad)
	if s.Format != RelayLines {
		fmt.Fprintf(p.out, " %s in %v.", text.FormatCount(s.Packets, "packet"), s.Duration.Round(time.Millisecond))
	}
	p.out.WriteByte('\n')
	if len(s.Skipped) > 0 {
		text.WriteProse(p.out, "Left out: ", text.FormatCounts(s.Skipped)+".")
	}
	if s.Snapped() {
		text.WriteProse(p.out, "Note: ", "capture whole packets, as tcpdump does without -s.")
	}
	if s.Damage != "" {
		text.WriteProse(p.out, "Note: ", text.Clean(s.Damage)+".")
	}
	for _, l := range s.LANs {
		p.out.WriteByte('\n')
		if len(s.LANs) > 1 {
			fmt.Fprintf(p.out, "On %s:\n", lanTitle(l.Name))
		}
		surveyview.WriteCabs(p.out, l.Cabs, nil, p.songs)
		surveyview.WriteFindings(p.out, l.Findings)
	}
	p.printCheck(s)
	return nil
}

func (p *timelineText) printCheck(s Summary) {
	if p.listFindings {
		printChecked(p.out, s.Violations, s.Surprises)
	} else if len(s.Violations)+len(s.Surprises) > 0 {
		fmt.Fprintf(p.out, "\n%s and %s: --check lists them.\n",
			text.FormatCount(len(s.Violations), "violation"), text.FormatCount(len(s.Surprises), "surprise"))
	}
}

// finishHex has room for all that a lone frame holds.
func (p *timelineText) finishHex() error {
	switch e := p.last; {
	case e.Framing == survey.NoKey:
		p.out.WriteString("Give --key-file to read it.\n")
	case e.Framing == survey.OtherKey:
		p.out.WriteString("Check the key file against the game that sent it.\n")
	case e.Message != nil && p.timeline:
		fmt.Fprintf(p.out, "%d bytes, %s, %v\n", e.Size, e.Framing, e.Versions)
		return text.WriteJSON(p.out, e.Message)
	}
	return nil
}
