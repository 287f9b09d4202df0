package wlproto

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"

	"github.com/partylinkd/partylinkd/wire"
)

// The lobby's endpoints, below its URL.
const (
	PathInfo   = "/info"
	PathStart  = "/recruit/start"
	PathFinish = "/recruit/finish"
	PathList   = "/recruit/list"
	PathOnline = "/online"
)

// MaxRooms is the most recruits that one lobby lists.
const MaxRooms = 500

// Info is the answer to [PathInfo].
type Info struct {
	RelayHost string `json:"relayHost"`
	RelayPort uint16 `json:"relayPort"`
}

// Online is the answer to [PathOnline].
type Online struct {
	TotalUsers     int `json:"totalUsers"`
	ActiveRecruits int `json:"activeRecruits"`
}

// A Recruit is a recruit that fits in a frame and does no known harm. It keeps the
// JSON that it came in, so members that only newer games know survive.
type Recruit struct {
	Info wire.RecruitInfo
	row  []byte
}

// post is the body of both posts and, without the keychip, a row of the list.
type post struct {
	RecruitInfo jsontext.Value
	Keychip     Keychip `json:",omitzero"`
}

// ParseRecruit reads the body of a post, a row of the list or the body of a
// recruit's frame. Only a post has a keychip.
func ParseRecruit(text []byte) (Recruit, Keychip, error) {
	var p post
	// The library's error is left out, since it may quote a user id.
	if json.Unmarshal(bytes.TrimRight(trimLine(text), "\x00"), &p) != nil || p.RecruitInfo.Compact() != nil {
		return Recruit{}, "", fmt.Errorf("%w: want a JSON object with a RecruitInfo", wire.ErrMalformed)
	}
	r, err := newRecruit(slices.Concat([]byte(`{"RecruitInfo":`), p.RecruitInfo, []byte("}")))
	return r, p.Keychip, err
}

func newRecruit(row []byte) (Recruit, error) {
	r := Recruit{row: row}
	frame := r.Frame(wire.CmdStartRecruit, wire.Versions{})
	if _, err := wire.Plain().Seal(nil, frame); err != nil {
		return Recruit{}, err
	}
	reading, err := frame.Inspect(wire.LayoutUnknown)
	if err != nil {
		return Recruit{}, err
	}
	if r.Info = reading.Message.(*wire.StartRecruit).RecruitInfo; r.Address() == 0 {
		return Recruit{}, fmt.Errorf("%w: the recruit has no IpAddress", wire.ErrRange)
	}
	return r, nil
}

// Frame returns r as a StartRecruit or a FinishRecruit.
func (r Recruit) Frame(command wire.Command, versions wire.Versions) wire.Frame {
	return wire.Frame{Versions: versions, Command: command, Body: r.row}
}

// Address returns the address of the host.
func (r Recruit) Address() Address { return AddressOf(r.Info.Mecha.Addr) }

// Row returns r as a row of the list, without a line ending.
func (r Recruit) Row() []byte { return r.row }

// Post returns r as the body of a post.
func (r Recruit) Post(keychip Keychip) []byte {
	quoted, _ := jsontext.AppendQuote(nil, keychip) // invalid UTF-8 is replaced
	return slices.Concat(r.row[:len(r.row)-1], []byte(`,"Keychip":`), quoted, []byte("}"))
}

// Edit returns an edited copy of r.
func (r Recruit) Edit(edit wire.Edit) (Recruit, error) {
	apply := edit.Apply
	if r.Info.Group == wire.GroupFour {
		apply = edit.MaskFour
	}
	frame, err := apply(r.Frame(wire.CmdStartRecruit, wire.Versions{}))
	if err != nil {
		return Recruit{}, err
	}
	return newRecruit(frame.Body)
}
