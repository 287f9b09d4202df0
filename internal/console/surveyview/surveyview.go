// Package surveyview writes the cabs and findings of a LAN survey for a terminal.
package surveyview

import (
	"cmp"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/music"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// WriteCabs writes a table of cabs and a blank line. roundTrips and songs may be nil.
func WriteCabs(w io.Writer, cabs []survey.Cab, roundTrips map[netip.Addr]time.Duration, songs music.Catalog) {
	if len(cabs) == 0 {
		return
	}
	rows := [][]string{{"SOURCE", "ANNOUNCES", "FRAMING", "ROM", "DATA", "ROLES", "GROUP", "EVENT", "RECRUIT"}}
	if len(roundTrips) > 0 {
		rows[0] = slices.Insert(rows[0], 1, "PING")
	}
	var sealed, deliveryOnly bool
	for _, cab := range cabs {
		row := cabRow(cab, songs)
		if len(roundTrips) > 0 {
			roundTrip, answered := roundTrips[cab.Source]
			row = slices.Insert(row, 1, text.FormatCell(answered, roundTrip.Round(10*time.Microsecond)))
		}
		rows = append(rows, row)
		sealed = sealed || cab.Framing == survey.NoKey
		deliveryOnly = deliveryOnly || cab.Versions == wire.Versions{} && cab.DeliveryVersions != wire.Versions{}
	}
	text.Table{Rows: rows}.Write(w)
	if deliveryOnly {
		fmt.Fprintln(w, "* Heard only on the delivery port, where versions need not match.")
	}
	if sealed {
		fmt.Fprintln(w, "With --key-file, encrypted cabs show their addresses, versions and settings too.")
	}
	fmt.Fprintln(w)
}

func cabRow(cab survey.Cab, songs music.Catalog) []string {
	versions, mark := cab.Versions, ""
	if versions == (wire.Versions{}) {
		versions, mark = cab.DeliveryVersions, "*"
	}
	var roles []string
	for _, role := range cab.Roles {
		roles = append(roles, strings.ReplaceAll(string(role), "_", " "))
	}
	group, eventMode := "-", "-"
	if cab.Group != nil {
		group = cab.Group.String()
	}
	if cab.EventMode != nil {
		eventMode = map[bool]string{true: "on", false: "off"}[*cab.EventMode]
	}
	known := versions != wire.Versions{}
	return []string{
		cab.Source.String(), text.FormatCell(cab.Announced.IsValid(), cab.Announced), formatFraming(cab.Framing),
		text.FormatCell(known, versions.ROM.String()+mark), text.FormatCell(known, versions.Data.String()+mark),
		cmp.Or(strings.Join(roles, ", "), "-"), group, eventMode, recruitCell(cab, songs),
	}
}

func formatFraming(framing survey.Framing) string {
	switch framing {
	case survey.OtherKey:
		return "other key"
	case survey.NoKey:
		return "encrypted"
	}
	return string(framing)
}

func recruitCell(cab survey.Cab, songs music.Catalog) string {
	r := cab.Recruit
	if r == nil {
		size := cab.Sizes[wire.PartyPort]
		return text.FormatCell(size > 0, fmt.Sprintf("one of %d bytes", size))
	}
	cell := fmt.Sprintf("music %s by %s", songs.Label(r.Music), cmp.Or(strings.Join(r.Players, " and "), "nobody"))
	switch {
	case r.Ended:
		return cell + " (ended)"
	case r.Full:
		return cell + " (full)"
	}
	return cell
}

// WriteFindings writes each problem with its fix, as a numbered list.
func WriteFindings(w io.Writer, findings []explain.Finding) {
	if len(findings) == 0 {
		fmt.Fprintln(w, "No findings.")
		return
	}
	fmt.Fprintf(w, "%s:\n", text.FormatCount(len(findings), "finding"))
	for i, f := range findings {
		fmt.Fprintln(w)
		text.WriteProse(w, fmt.Sprintf("%2d. ", i+1), f.Problem)
		text.WriteProse(w, "    Fix: ", f.Fix)
	}
}
