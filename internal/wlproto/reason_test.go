package wlproto

import (
	"fmt"
	"testing"

	"github.com/partylinkd/partylinkd/wire"
)

func TestReasonSurvivesCloseLine(t *testing.T) {
	for expected := range reasonTexts {
		text := FormatReason(fmt.Errorf("context: %w", expected))
		line, err := ParseLine(Line{Command: CmdClose, Data: []byte(text)}.Append(nil))
		if actual := ParseReason(string(line.Data)); err != nil || actual != expected {
			t.Errorf("%q parsed as %q (%v), expected %q", text, string(actual), err, string(expected))
		}
	}
}

func TestReasonOmitsFaultDetails(t *testing.T) {
	text := FormatReason(fmt.Errorf("%w: user 31415926", wire.ErrMalformed))
	if text != wire.ErrMalformed.Error() || ParseReason(text) != "" {
		t.Errorf("formatted as %q, parsed as %q", text, ParseReason(text))
	}
}
