package wire_test

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/partylinkd/partylinkd/wire"
)

var updateReference = flag.Bool("update", false, "rewrite the generated part of docs/protocol.md")

const (
	referencePath = "../docs/protocol.md"
	startMarker   = "<!-- Generated from wire.Schema by: go test ./wire -run ProtocolPage -update -->\n"
	endMarker     = "<!-- End of the generated part -->\n"
)

func TestProtocolPageMatchesSchema(t *testing.T) {
	page, err := os.ReadFile(referencePath)
	before, rest, hasStart := strings.Cut(string(page), startMarker)
	actual, after, hasEnd := strings.Cut(rest, endMarker)
	if !hasStart || !hasEnd {
		t.Fatalf("%s lacks its markers: %v", referencePath, err)
	}
	expected := formatCommands() + formatJSONBodies() + formatBinaryBodies() + formatEnumerations() + "\n"
	if *updateReference {
		err = os.WriteFile(referencePath, []byte(before+startMarker+expected+endMarker+after), 0o644)
		if err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("%s is outdated; run this test with -update (-expected +actual):\n%s", referencePath, diff)
	}
}

func formatCommands() string {
	directions := map[wire.Direction]string{
		wire.ToHost: "TCP, to the host", wire.ToGuest: "TCP, from the host", wire.BothWays: "TCP, both ways",
		wire.Broadcast: "UDP broadcast", wire.Unicast: "UDP unicast",
	}
	text := "\n### Numbers and routes\n\n| Number | Command | Port | Route | Body |\n|---|---|---|---|---|\n"
	for schema := range wire.Schemas() {
		port, route, body := "any session", directions[schema.Direction], "[JSON](#json-bodies)"
		if schema.Port != 0 {
			port = strconv.Itoa(int(schema.Port))
		}
		if schema.Unused {
			route = "never sent"
		}
		if schema.Encoding == wire.EncodingBinary {
			body = fmt.Sprintf("[binary](#%s)", strings.ToLower(schema.Name))
		} else if len(schema.Fields) == 0 {
			body = "`{}`"
		}
		text += fmt.Sprintf("| %d | %s | %s | %s | %s |\n", schema.Command, schema.Name, port, route, body)
	}
	return text
}

func formatJSONBodies() string {
	text := "\n### JSON bodies\n\n| Body or object | Members, in order |\n|---|---|\n"
	var objects []wire.Field
	for schema := range wire.Schemas() {
		if schema.Encoding == wire.EncodingJSON && len(schema.Fields) > 0 {
			objects = append(objects, wire.Field{Name: schema.Name, Fields: schema.Fields})
		}
	}
	isListed := make(map[string]bool)
	for i := 0; i < len(objects); i++ { // nested objects are appended
		var members []string
		for _, field := range objects[i].Fields {
			member := fmt.Sprintf("`%s` %s", field.Name, field.Type)
			if field.Length > 0 {
				member += fmt.Sprintf("[%d]", field.Length)
			}
			members = append(members, member+formatPresence(field))
			if field.Type == wire.TypeObject && !isListed[field.Name] {
				isListed[field.Name] = true
				objects = append(objects, wire.Field{Name: "object `" + field.Name + "`", Fields: field.Fields})
			}
		}
		text += fmt.Sprintf("| %s | %s |\n", objects[i].Name, strings.Join(members, ", "))
	}
	return text
}

func formatPresence(field wire.Field) string {
	switch {
	case field.Layout != wire.LayoutUnknown:
		return fmt.Sprintf(" (%v layout only)", field.Layout)
	case field.Optional:
		return " (optional)"
	}
	return ""
}

func formatBinaryBodies() (text string) {
	for schema := range wire.Schemas() {
		if schema.Encoding != wire.EncodingBinary {
			continue
		}
		body := wire.Field{Type: wire.TypeObject, Fields: schema.Fields}
		text += fmt.Sprintf("\n### %s\n\n%s bytes.\n\n| Offset | Size | Type | Field |\n|---|---|---|---|\n%s",
			schema.Name, formatByLayout(body.Size), formatBinaryFields(schema.Fields, ""))
	}
	return text
}

// formatBinaryFields returns a row for each field. The offsets in an array's element are relative to its start.
func formatBinaryFields(fields []wire.Field, path string) (rows string) {
	for i, field := range fields {
		offset := formatByLayout(wire.Field{Type: wire.TypeObject, Fields: fields[:i]}.Size)
		if path != "" {
			offset = "+" + offset
		}
		size, fieldType := strconv.Itoa(field.Size(wire.LayoutNew)), string(field.Type)
		if field.Type == wire.TypeObject {
			element := wire.Field{Type: wire.TypeObject, Fields: field.Fields}
			size, fieldType = fmt.Sprintf("%d × %s", field.Length, formatByLayout(element.Size)), "array"
		}
		rows += fmt.Sprintf("| %s | %s | %s | `%s%s`%s |\n", offset, size, fieldType, path, field.Name, formatPresence(field))
		rows += formatBinaryFields(field.Fields, path+field.Name+"[].")
	}
	return rows
}

func formatByLayout(sizeOf func(wire.Layout) int) string {
	newSize, oldSize := sizeOf(wire.LayoutNew), sizeOf(wire.LayoutOld)
	if newSize == oldSize {
		return strconv.Itoa(newSize)
	}
	return fmt.Sprintf("%d (old layout: %d)", newSize, oldSize)
}

func formatEnumerations() string {
	return "\n### Enumerations\n\n| Fields | Values |\n|---|---|\n" +
		formatEnumeration("`State`, `StateList`, `ClientStateID`", wire.StateFirst) +
		formatEnumeration("`ResultID`", wire.JoinNone) +
		formatEnumeration("`GroupID`, `_group`, `Group`", wire.GroupOn) +
		formatEnumeration("`FumenDifs`, `Difficulty`", wire.DifficultyNone) +
		formatEnumeration("`FullCombo`", wire.FullComboNone) +
		formatEnumeration("`PartyStance`", wire.StanceOnlyFriend) +
		formatEnumeration("`KickBy`", wire.KickByNone) +
		formatEnumeration("`_kind`", wire.KindNone)
}

// formatEnumeration lists the values from lowest up to the first that has no name.
func formatEnumeration[T ~int32](fields string, lowest T) string {
	var values []string
	for value := lowest; fmt.Sprint(value) != strconv.Itoa(int(value)); value++ {
		values = append(values, fmt.Sprintf("%d %v", value, value))
	}
	return fmt.Sprintf("| %s | %s |\n", fields, strings.Join(values, ", "))
}
