package check

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"net/netip"

	"github.com/partylinkd/partylinkd/wire"
)

// maxFill is the most zero bytes that follow a body.
const maxFill = 15

// Body reports what is wrong with one frame by itself, or new in it. It returns
// what [wire.Frame.Inspect] does, so that the caller need not decode again.
func Body(f Frame, report func(Finding)) (wire.Reading, error) {
	reading, err := f.Inspect(f.Layout)
	switch {
	case err != nil:
		report(f.Finding(Malformed, "%v", errors.Unwrap(err)))
	case !f.Command.Known():
		report(f.Finding(Command, "the command is unknown"))
	case reading.Message == nil:
		report(describeBinaryMismatch(&f))
	default:
		if reading.Surprise != nil && !errors.Is(reading.Surprise, wire.ErrUnknownLayout) {
			report(f.Finding(Value, "%v", errors.Unwrap(reading.Surprise)))
		}
		if field := undefinedEnum(reading.Message); field != "" {
			report(f.Finding(Value, "%s has an undefined value", field))
		}
		if f.Command.Schema().Encoding == wire.EncodingJSON {
			checkJSON(&f, report)
		}
		if f.Command == wire.CmdSettingResponse {
			checkTrackCount(&f, report)
		}
		checkByteOrder(&f, reading.Message, f.From, report)
	}
	return reading, err
}

// undefinedEnum covers the enumerations that package wire leaves open.
func undefinedEnum(message wire.Message) (field string) {
	var recruit wire.RecruitInfo
	switch m := message.(type) {
	case *wire.PartyPlayInfo:
		if m.CalcStatus != wire.CalcRunning && m.CalcStatus != wire.CalcFinal {
			return "the calc status"
		}
	case *wire.StartRecruit:
		recruit = m.RecruitInfo
	case *wire.FinishRecruit:
		recruit = m.RecruitInfo
	case *wire.RequestJoin:
		recruit.Group = m.Group
	case *wire.SettingHostAddress:
		recruit.Group = m.Group
	}
	switch {
	case recruit.Group != wire.GroupOn && recruit.Group != wire.GroupOff:
		return "the group"
	case recruit.Stance != wire.StanceOnlyFriend && recruit.Stance != wire.StanceEveryOne:
		return "PartyStance"
	}
	return ""
}

// checkTrackCount reads the raw body, since package wire replaces an invalid index as a cabinet does.
func checkTrackCount(f *Frame, report func(Finding)) {
	var body struct {
		Data struct {
			Index int32 `json:"_eventModeMusicCount"`
		} `json:"_data"`
	}
	err := json.Unmarshal(withoutFill(f.Body), &body)
	if index := body.Data.Index; err == nil && (index < 0 || index >= wire.MaxEventTracks) {
		report(f.Finding(WrongTrackCount, "_eventModeMusicCount is %d, expected an index from 0 to %d",
			index, wire.MaxEventTracks-1))
	}
}

// checkByteOrder reports an address in message that is the reverse of expected.
func checkByteOrder(f *Frame, message wire.Message, expected netip.Addr, report func(Finding)) {
	addrs := extractAddrs(message)
	if addrs[0] == expected || addrs[1] == expected {
		return // the other member may really have the reversed address
	}
	if wire.IsByteSwapped(addrs[0], expected) || wire.IsByteSwapped(addrs[1], expected) {
		report(f.Finding(SwappedAddress, "an address is byte-swapped: its first octet belongs in the top byte"))
	}
}

// extractAddrs returns the addresses in message. Unused elements are zero.
func extractAddrs(message wire.Message) (addrs [wire.MaxMembers]netip.Addr) {
	switch m := message.(type) {
	case *wire.PartyPlayInfo:
		addrs[0], addrs[1] = m.Members[0].Addr, m.Members[1].Addr
	case *wire.ClientPlayInfo:
		addrs[0] = m.Addr
	case *wire.FinishNews:
		addrs[0] = m.Addr
	case *wire.AdvocateDelivery:
		addrs[0] = m.Addr
	case *wire.SettingHostAddress:
		addrs[0] = m.Addr
	case *wire.AdvertiseRequest:
		addrs[0] = m.Addr
	case *wire.AdvertiseResponse:
		addrs[0] = m.Addr
	case *wire.AdvertiseGo:
		addrs[0] = m.Addr
	default:
		for i, mecha := range Mechas(message) {
			addrs[i] = mecha.Addr
		}
	}
	return addrs
}

// describeBinaryMismatch returns the finding for a binary body that does not match its schema.
func describeBinaryMismatch(f *Frame) Finding {
	if f.Command == wire.CmdPartyMemberInfo {
		which := "either known layout"
		if f.Layout != wire.LayoutUnknown {
			which = "the " + f.Layout.String() + " layout of the request to join"
		}
		return f.Finding(Layout, "its %d bytes do not fit %s", len(f.Body), which)
	}
	size := f.Command.Schema().MinSize()
	if rest := f.Body[size:]; len(rest) > maxFill || len(withoutFill(rest)) > 0 {
		return f.Finding(Length, "%d bytes follow the known %d, and are not just zero fill", len(rest), size)
	}
	return f.Finding(Layout, "a bool is neither 0 nor 1")
}

func withoutFill(body []byte) []byte { return bytes.TrimRight(body, "\x00") }

// checkJSON reports each difference between a valid JSON body and its schema.
func checkJSON(f *Frame, report func(Finding)) {
	if fill := len(f.Body) - len(withoutFill(f.Body)); fill > maxFill {
		report(f.Finding(Length, "%d bytes of zero fill follow the body", fill))
	}
	for deviation := range f.Deviations() {
		rule := Member
		if deviation.Kind == wire.LongArray {
			rule = Length
		}
		report(f.Finding(rule, "%v", deviation))
	}
}
