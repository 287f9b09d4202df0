package wire

import (
	"bytes"
	"net/netip"
	"testing"
)

var fourAddrs = []netip.Addr{AddrFromUint32(1), AddrFromUint32(2), AddrFromUint32(3), AddrFromUint32(4)}

// encodeFourRoster gives the cab in slot i the user id firstID+i.
func encodeFourRoster(layout Layout, firstID UserID) (body []byte) {
	for i, addr := range fourAddrs {
		member := MechaInfo{Joined: true, Addr: addr, Seats: [2]Seat{{Entry: true, UserID: firstID + UserID(i)}}}
		body = member.appendBinary(body, layout)
	}
	return body
}

func TestMaskFourMapsUnlistedIDsInEverySlot(t *testing.T) {
	edit := Edit{UserID: func(id UserID) UserID { return id + 100 }}
	for _, layout := range []Layout{LayoutOld, LayoutNew} {
		masked, err := edit.MaskFour(Frame{Command: CmdPartyMemberInfo, Body: encodeFourRoster(layout, 1)})
		if err != nil || !bytes.Equal(masked.Body, encodeFourRoster(layout, 101)) {
			t.Errorf("%v layout: %x, %v", layout, masked.Body, err)
		}
	}
}

func FuzzFourView(f *testing.F) {
	f.Add(int32(CmdPartyMemberInfo), encodeFourRoster(LayoutOld, 1))
	f.Add(int32(CmdPartyMemberState), []byte(`{"StateList":[5,5,5,5]}`))
	f.Add(int32(CmdPartyPlayInfo), make([]byte, 269))
	f.Fuzz(func(t *testing.T, command int32, body []byte) {
		view := FourView{Host: fourAddrs[0], Guest: fourAddrs[3]}
		view.Inspect(Frame{Command: CmdPartyMemberInfo, Body: encodeFourRoster(LayoutNew, 1)})
		frame := Frame{Command: Command(command), Body: body}
		if _, err := view.Inspect(frame); err != nil {
			return
		}
		masked, err := Edit{}.MaskFour(frame)
		if err != nil || !bytes.Equal(trimFill(masked.Body), trimFill(body)) {
			t.Errorf("the zero Edit made %x of %x: %v", masked.Body, body, err)
		}
	})
}
