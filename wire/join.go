package wire

// Hello is defined by the game and never sent.
type Hello struct{ empty }

// CancelJoin is defined by the game and never sent: a client leaves by
// reporting [StateWait].
type CancelJoin struct{ empty }

// HeartBeatRequest keeps a TCP session alive. Both ends send it.
type HeartBeatRequest struct{ empty }

// HeartBeatResponse answers [HeartBeatRequest].
type HeartBeatResponse struct{ empty }

// RequestJoin asks a host for a place in its party.
type RequestJoin struct {
	Mecha     MechaInfo `json:"mecha"`
	Layout    Layout    `json:"layout"`
	Group     Group     `json:"group"`
	EventMode bool      `json:"event_mode"`
}

type requestJoinJSON struct {
	MechaInfo   mechaJSON
	GroupID     int32
	EventModeID bool
}

func (m *RequestJoin) validate() error { return m.Mecha.validate() }

func (m *RequestJoin) appendBody(dst []byte) ([]byte, error) {
	return appendJSON(dst, &requestJoinJSON{m.Mecha.toJSON(m.Layout), int32(m.Group), m.EventMode})
}

func (m *RequestJoin) readBody(body []byte) error {
	j := requestJoinJSON{MechaInfo: blankMechaJSON}
	err := readJSON(body, &j)
	m.Mecha, m.Layout = j.MechaInfo.value()
	m.Group, m.EventMode = Group(j.GroupID), j.EventModeID
	return err
}

// JoinResult answers [RequestJoin].
type JoinResult struct {
	Result JoinResultID `json:"result"`
}

type joinResultJSON struct{ ResultID int32 }

func (m *JoinResult) validate() error { return joinResultIDNames.check("ResultID", m.Result) }

func (m *JoinResult) appendBody(dst []byte) ([]byte, error) {
	return appendJSON(dst, &joinResultJSON{int32(m.Result)})
}

func (m *JoinResult) readBody(body []byte) error {
	var j joinResultJSON
	err := readJSON(body, &j)
	m.Result = JoinResultID(j.ResultID)
	return err
}

// UpdateMechaInfo tells the host that a client's players changed something.
type UpdateMechaInfo struct {
	Mecha  MechaInfo `json:"mecha"`
	Layout Layout    `json:"layout"`
}

type updateMechaJSON struct{ MechaInfo mechaJSON }

func (m *UpdateMechaInfo) validate() error { return m.Mecha.validate() }

func (m *UpdateMechaInfo) appendBody(dst []byte) ([]byte, error) {
	return appendJSON(dst, &updateMechaJSON{m.Mecha.toJSON(m.Layout)})
}

func (m *UpdateMechaInfo) readBody(body []byte) error {
	j := updateMechaJSON{blankMechaJSON}
	err := readJSON(body, &j)
	m.Mecha, m.Layout = j.MechaInfo.value()
	return err
}

// PartyMemberInfo lists a party's cabs. An unused slot is [BlankMechaInfo].
type PartyMemberInfo struct {
	Members [MaxMembers]MechaInfo `json:"members"`
	// Layout is not on the wire. Set it before decoding, or leave it unknown
	// to get the one that fits.
	Layout Layout `json:"layout"`
}

func (m *PartyMemberInfo) validate() error {
	return first(m.Members[0].validate(), m.Members[1].validate())
}

func (m *PartyMemberInfo) appendBody(dst []byte) ([]byte, error) {
	return m.Members[1].appendBinary(m.Members[0].appendBinary(dst, m.Layout), m.Layout), nil
}

// readBody prefers a layout that fits exactly to one that leaves bytes over.
func (m *PartyMemberInfo) readBody(body []byte) (err error) {
	layout := m.Layout
	if m.readExactly(body, layout) {
		return nil
	}
	for _, layout := range layout.candidates() {
		if _, err = m.readAs(body, layout); err == nil && m.validate() == nil {
			break
		}
	}
	return err
}

// readExactly reports whether body is a roster and its zero fill, and no more.
func (m *PartyMemberInfo) readExactly(body []byte, layout Layout) (fits bool) {
	var found PartyMemberInfo
	for _, layout := range layout.candidates() {
		rest, err := found.readAs(body, layout)
		if err == nil && isFill(rest) && (!fits || m.validate() != nil) {
			*m, fits = found, true
		}
	}
	return fits
}

func (m *PartyMemberInfo) readAs(body []byte, layout Layout) (rest []byte, err error) {
	c := cursor{body: body}
	*m = PartyMemberInfo{Members: [...]MechaInfo{c.mecha(layout), c.mecha(layout)}, Layout: layout}
	return body[c.at:], c.err()
}
