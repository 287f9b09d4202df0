package wire_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/wire"
)

func TestEventTracksTravelAsAnIndex(t *testing.T) {
	for tracks, index := range map[int32]int{0: 0, 1: 0, 4: 3} {
		body, err := wire.AppendBody(nil, &wire.SettingResponse{Data: wire.SettingData{EventTracks: tracks}})
		if err != nil || !strings.Contains(string(body), fmt.Sprintf(`"_eventModeMusicCount":%d,`, index)) {
			t.Errorf("%d tracks went out as %s, %v; want index %d", tracks, body, err, index)
		}
	}
	for index, tracks := range map[int]int32{-1: 1, 0: 1, 3: 4, 4: 1} {
		body := fmt.Appendf(nil, `{"_data":{"_eventModeMusicCount":%d}}`, index)
		var m wire.SettingResponse
		if err := (wire.Frame{Command: m.Command(), Body: body}).DecodeInto(&m); err != nil ||
			m.Data.EventTracks != tracks {
			t.Errorf("index %d was read as %d tracks, %v; want %d", index, m.Data.EventTracks, err, tracks)
		}
	}
	_, err := wire.AppendBody(nil, &wire.SettingResponse{Data: wire.SettingData{EventTracks: 5}})
	if !errors.Is(err, wire.ErrRange) {
		t.Errorf("5 tracks: got %v, want a range error", err)
	}
}
