package wire

import "net/netip"

// SettingHostAddress is broadcast by a group's setting host.
type SettingHostAddress struct {
	Addr  netip.Addr `json:"address"`
	Group Group      `json:"group"`
}

func (m *SettingHostAddress) validate() error { return checkAddr(m.Addr) }

func (m *SettingHostAddress) appendBody(dst []byte) ([]byte, error) {
	return appendInt(appendAddr(dst, m.Addr), m.Group), nil
}

func (m *SettingHostAddress) readBody(body []byte) error {
	c := cursor{body: body}
	m.Addr, m.Group = c.addr(), Group(c.int32())
	return c.err()
}

// SettingRequest asks the setting host for its settings.
type SettingRequest struct {
	Group Group `json:"group"`
}

type settingRequestJSON struct {
	Group int32 `json:"_group"`
}

func (m *SettingRequest) validate() error { return nil }

func (m *SettingRequest) appendBody(dst []byte) ([]byte, error) {
	return appendJSON(dst, &settingRequestJSON{int32(m.Group)})
}

func (m *SettingRequest) readBody(body []byte) error {
	var j settingRequestJSON
	err := readJSON(body, &j)
	m.Group = Group(j.Group)
	return err
}

// SettingResponse answers [SettingRequest].
type SettingResponse struct {
	Data  SettingData `json:"data"`
	Group Group       `json:"group"`
}

// MaxEventTracks is the most tracks that a game in event mode can have.
const MaxEventTracks = 4

// SettingData is what a child takes from its setting host.
type SettingData struct {
	Valid     bool  `json:"valid"`
	Dummy     int32 `json:"dummy"`
	EventMode bool  `json:"event_mode"`
	// EventTracks counts tracks, from 1 to [MaxEventTracks]; zero is sent as 1.
	// The wire holds an index, and one out of range reads as 1, as in a cabinet.
	EventTracks  int32 `json:"event_tracks"`
	MemberNumber int32 `json:"member_number"` // a cabinet leaves it at 0
}

type settingResponseJSON struct {
	Data  settingDataJSON `json:"_data"`
	Group int32           `json:"_group"`
}

type settingDataJSON struct {
	Valid        bool  `json:"_valid"`
	Dummy        int32 `json:"_dummy"`
	EventMode    bool  `json:"_isEventMode"`
	TracksIndex  int32 `json:"_eventModeMusicCount"`
	MemberNumber int32 `json:"_memberNumber"`
}

func (m *SettingResponse) validate() error {
	return within("event tracks", m.Data.EventTracks, 0, MaxEventTracks)
}

func (m *SettingResponse) appendBody(dst []byte) ([]byte, error) {
	d := m.Data
	data := settingDataJSON{d.Valid, d.Dummy, d.EventMode, max(d.EventTracks-1, 0), d.MemberNumber}
	return appendJSON(dst, &settingResponseJSON{data, int32(m.Group)})
}

func (m *SettingResponse) readBody(body []byte) error {
	var j settingResponseJSON
	err := readJSON(body, &j)
	d := j.Data
	if d.TracksIndex < 0 || d.TracksIndex >= MaxEventTracks {
		d.TracksIndex = 0
	}
	m.Data, m.Group = SettingData{d.Valid, d.Dummy, d.EventMode, d.TracksIndex + 1, d.MemberNumber}, Group(j.Group)
	return err
}
