package modcab

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
)

const guestUserID int64 = 281474976710657

// A member is a cab as its host knows it, which is with the user id that arrived.
type member struct {
	cab       *Cab
	stream    uint32
	IPAddress uint32 `json:"IpAddress"`
	UserIDs   [2]int64
	UserNames [2]string
}

// A Room is a host's party.
type Room struct {
	host    *Cab
	members []member // the host first
}

// Recruit opens a room.
func (c *Cab) Recruit() *Room {
	c.t.Helper()
	r := &Room{c, []member{{c, 0, c.Addr, [2]int64{c.UserID, guestUserID}, [2]string{c.Name, c.Text}}}}
	r.post("/recruit/start")
	return r
}

func (c *Cab) formatMecha() string {
	return fmt.Sprintf(`{"IsJoin":true,"IpAddress":%d,"MusicID":%d,"Entrys":[true,false],"UserIDs":[%d,%d],`+
		`"UserNames":[%q,%q],"IconIDs":[1,1],"FumenDifs":[3,-1],"Rateing":[15000,0],"ClassValue":[0,0],`+
		`"MaxClassValue":[0,0],"UserType":[3,0]}`, c.Addr, Music, c.UserID, guestUserID, c.Name, c.Text)
}

func (r *Room) post(path string) {
	r.host.t.Helper()
	r.host.post(path, fmt.Sprintf(`{"RecruitInfo":{"MechaInfo":%s,"MusicID":%d,"GroupID":%d,"EventModeID":false,`+
		`"JoinNumber":%d,"PartyStance":0,"_startTimeTicks":638725464510308001,"_recvTimeTicks":0},"Keychip":%q}`,
		r.host.formatMecha(), Music, r.host.selectGroup(), len(r.members), r.host.keychip))
}

// Stream returns the id of the stream that c opens as a guest.
func (c *Cab) Stream() uint32 { return uint32(c.UserID) }

// Request has guest connect and send its RequestJoin. The host accepts if reachesHost.
func (r *Room) Request(guest *Cab, reachesHost bool) {
	guest.t.Helper()
	stream := guest.Stream()
	guest.writeLine("1,4,6,%d,%d,60000,%d,50100", stream, guest.Addr, r.host.Addr)
	if reachesHost {
		r.host.readLine(4, stream)
		r.host.writeLine("1,5,6,%d,%d,50100,%d,60000", stream, r.host.Addr, guest.Addr)
	}
	guest.readLine(5, stream)
	guest.Send(stream, ClientState, []byte(`{"State":4}`))
	guest.Send(stream, RequestJoin,
		fmt.Appendf(nil, `{"MechaInfo":%s,"GroupID":%d,"EventModeID":false}`, guest.formatMecha(), guest.selectGroup()))
}

// Join seats a guest.
func (r *Room) Join(guest *Cab) {
	guest.t.Helper()
	r.Request(guest, true)
	stream := guest.Stream()
	request := struct{ MechaInfo member }{member{cab: guest, stream: stream}}
	body := bytes.TrimRight(r.host.Receive(stream, RequestJoin), "\x00")
	if err := json.Unmarshal(body, &request); err != nil {
		guest.t.Fatal(err)
	}
	r.members = append(r.members, request.MechaInfo)
	r.sendRoster()
	r.host.Send(stream, JoinResult, []byte(`{"ResultID":1}`))
	guest.Receive(stream, JoinResult)
	r.host.streams.Store(stream, true)
	guest.streams.Store(stream, true)
	r.sendStates(5)
	r.post("/recruit/start")
}

// Leave has a guest leave before the song. The later guests move up one slot.
func (r *Room) Leave(guest *Cab) {
	guest.t.Helper()
	guest.streams.Delete(guest.Stream())
	r.host.streams.Delete(guest.Stream())
	guest.Send(guest.Stream(), ClientState, []byte(`{"State":2}`))
	r.host.Receive(guest.Stream(), ClientState)
	r.members = slices.DeleteFunc(r.members, func(m member) bool { return m.cab == guest })
	r.sendRoster()
	r.post("/recruit/start")
}

// Drop has a guest quit during the song, which the others continue.
func (r *Room) Drop(guest *Cab) {
	guest.t.Helper()
	guest.Quit()
	r.host.ReadClose(guest.Stream())
	r.host.streams.Delete(guest.Stream())
	r.members = slices.DeleteFunc(r.members, func(m member) bool { return m.cab == guest })
}

// Start ends recruiting and starts the song.
func (r *Room) Start() {
	r.host.t.Helper()
	r.post("/recruit/finish")
	r.sendRoster()
	r.broadcast(StartPlay, []byte(`{"MaxMeasure":0,"MyMeasure":0}`))
	r.sendStates(12)
}

// Score returns the achievement in a round of the cab in the given slot.
func Score(round, slot int) int32 { return int32(round * (100_000 + 1000*slot)) }

// Play exchanges the reports of one round, which is from 1 to 9.
func (r *Room) Play(round int) {
	r.host.t.Helper()
	for i, guest := range r.members[1:] {
		report := pack(guest.IPAddress, int32(round), true, Score(round, i+1), [33]byte{})
		guest.cab.Send(guest.stream, ClientPlayInfo, report)
		r.host.Receive(guest.stream, ClientPlayInfo)
	}
	r.sendScores(round, 0)
}

// Finish makes the scores of a round final, and ends the party.
func (r *Room) Finish(round int) {
	r.host.t.Helper()
	r.sendScores(round, 1)
	r.broadcast(StartClientState, []byte(`{"ClientStateID":16}`))
}

// listSlots returns the members, and a blank one for each unused slot.
func (r *Room) listSlots() []member {
	slots := make([]member, 2)
	if r.host.IsFour {
		slots = make([]member, 4)
	}
	copy(slots, r.members)
	return slots
}

func (r *Room) sendRoster() {
	r.host.t.Helper()
	var body []byte
	for _, m := range r.listSlots() {
		isJoined := m.cab != nil
		body = append(body, pack(isJoined, m.IPAddress, int32(Music),
			isJoined, m.UserIDs[0], m.UserNames[0], [6]int32{3, 1, 15000, 0, 0, 3},
			false, m.UserIDs[1], m.UserNames[1], [6]int32{-1, 1})...)
	}
	r.broadcast(PartyMemberInfo, body)
}

func (r *Room) sendStates(state int) {
	r.host.t.Helper()
	states := make([]int, len(r.listSlots()))
	for i := range r.members {
		states[i] = state
	}
	body, _ := json.Marshal(map[string][]int{"StateList": states})
	r.broadcast(PartyMemberState, body)
}

func (r *Room) sendScores(round int, calcStatus int32) {
	r.host.t.Helper()
	var body []byte
	for i, m := range r.listSlots() {
		rank, score := uint8(0), int32(0)
		if m.cab != nil {
			rank, score = uint8(len(r.members)-i), Score(round, i)
		}
		body = append(body, pack(m.IPAddress, m.cab != nil, rank, score, [14]byte{}, [19]byte{})...)
	}
	body = append(body, pack([20]int32{int32(round)}, [3]int32{}, calcStatus, false)...)
	r.broadcast(PartyPlayInfo, body)
}

func (r *Room) broadcast(command uint32, body []byte) {
	r.host.t.Helper()
	for _, guest := range r.members[1:] {
		r.host.Send(guest.stream, command, body)
		guest.cab.Receive(guest.stream, command)
	}
}
