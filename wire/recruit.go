package wire

import "time"

// Ticks count 100 ns since 0001-01-01 in a cab's local time. They identify a
// recruit and exceed 2^53, so they must never pass through a float.
type Ticks int64

const (
	maxTicks       Ticks = 3155378975999999999 // the end of the year 9999
	unixEpochTicks Ticks = 621355968000000000
)

// TicksAt returns the ticks of the wall clock in the time zone of t.
func TicksAt(t time.Time) Ticks {
	_, offset := t.Zone()
	return unixEpochTicks + Ticks(t.Unix()+int64(offset))*10_000_000 + Ticks(t.Nanosecond()/100)
}

// MaxMembers is how many cabs a party holds, the host included.
const MaxMembers = 2

// RecruitInfo is a host's invitation to play one song.
type RecruitInfo struct {
	Mecha      MechaInfo   `json:"mecha"`
	Layout     Layout      `json:"layout"`
	Music      int32       `json:"music"`
	Group      Group       `json:"group"`
	EventMode  bool        `json:"event_mode"`
	JoinNumber int32       `json:"join_number"` // joined cabs, the host included
	Stance     PartyStance `json:"stance"`
	StartTicks Ticks       `json:"start_ticks,string"`
	RecvTicks  Ticks       `json:"recv_ticks,string"`
}

// BlankRecruitInfo returns what a cabinet puts in a [Kick].
func BlankRecruitInfo(layout Layout) RecruitInfo {
	return RecruitInfo{Mecha: BlankMechaInfo(), Layout: layout, Group: GroupOff}
}

// Capacity returns how many cabs the party holds, the host included.
func (r RecruitInfo) Capacity() int {
	if r.Group == GroupFour {
		return MaxMembersFour
	}
	return MaxMembers
}

// Full reports whether the party has no seat left.
func (r RecruitInfo) Full() bool { return int(r.JoinNumber) >= r.Capacity() }

// recruitBody is the JSON of all three messages that carry a RecruitInfo.
type recruitBody struct {
	RecruitInfo recruitJSON
	KickBy      int32 `json:",omitzero"`
}

type recruitJSON struct {
	MechaInfo   mechaJSON
	MusicID     int32
	GroupID     int32
	EventModeID bool
	JoinNumber  int32
	PartyStance int32
	StartTicks  Ticks `json:"_startTimeTicks"`
	RecvTicks   Ticks `json:"_recvTimeTicks"`
}

func (r *RecruitInfo) appendWith(dst []byte, by KickBy) ([]byte, error) {
	return appendJSON(dst, &recruitBody{KickBy: int32(by), RecruitInfo: recruitJSON{
		MechaInfo: r.Mecha.toJSON(r.Layout), MusicID: r.Music, GroupID: int32(r.Group), EventModeID: r.EventMode,
		JoinNumber: r.JoinNumber, PartyStance: int32(r.Stance), StartTicks: r.StartTicks, RecvTicks: r.RecvTicks,
	}})
}

func (r *RecruitInfo) readWith(body []byte) (KickBy, error) {
	b := recruitBody{RecruitInfo: recruitJSON{MechaInfo: blankMechaJSON, GroupID: int32(GroupOff)}}
	err := readJSON(body, &b)
	j := &b.RecruitInfo
	*r = RecruitInfo{
		Music: j.MusicID, Group: Group(j.GroupID), EventMode: j.EventModeID, JoinNumber: j.JoinNumber,
		Stance: PartyStance(j.PartyStance), StartTicks: j.StartTicks, RecvTicks: j.RecvTicks,
	}
	r.Mecha, r.Layout = j.MechaInfo.value()
	return KickBy(b.KickBy), err
}

func (r *RecruitInfo) appendBody(dst []byte) ([]byte, error) { return r.appendWith(dst, KickByNone) }

func (r *RecruitInfo) readBody(body []byte) error {
	_, err := r.readWith(body)
	return err
}

func (r *RecruitInfo) validate() error {
	return first(
		r.Mecha.validate(),
		checkMusic(r.Music),
		within("JoinNumber", r.JoinNumber, 0, MaxMembers),
		r.checkTicks(),
	)
}

func (r *RecruitInfo) checkTicks() error {
	return first(
		within("_startTimeTicks", r.StartTicks, 0, maxTicks),
		within("_recvTimeTicks", r.RecvTicks, 0, maxTicks),
	)
}

// StartRecruit is broadcast by a host while it recruits.
type StartRecruit struct{ RecruitInfo }

// FinishRecruit is broadcast once when recruiting ends.
type FinishRecruit struct{ RecruitInfo }

// Kick throws a client out of a party. Its RecruitInfo is blank.
type Kick struct {
	RecruitInfo
	// By is sent unless it is KickByNone. Cabinets neither send nor read it.
	By KickBy `json:"by"`
}

func (m *Kick) appendBody(dst []byte) ([]byte, error) { return m.appendWith(dst, m.By) }

func (m *Kick) readBody(body []byte) (err error) {
	m.By, err = m.readWith(body)
	return err
}
