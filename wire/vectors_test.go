package wire_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"net/netip"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/keyfile"
)

var (
	versions = wire.Versions{ROM: 1055000, Data: 1055003}
	exactly  = cmpopts.EquateComparable(netip.Addr{}, wire.Hello{}, wire.CancelJoin{}, wire.HeartBeatRequest{},
		wire.HeartBeatResponse{}, wire.RequestMeasure{}, wire.ResponseMeasure{})
)

type vector struct {
	Command          string
	Body             json.RawMessage
	Plain, Encrypted hexBytes
}

type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.DecodeString(string(text))
	return err
}

func readVectors(t testing.TB, path string) []vector {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var vectors []vector
	if err := json.Unmarshal(text, &vectors); err != nil || len(vectors) == 0 {
		t.Fatalf("%s holds no vectors: %v", path, err)
	}
	return vectors
}

func frameVectors(t testing.TB) []vector { return readVectors(t, "../testdata/frames.json") }

func encrypted(t testing.TB) wire.Framing {
	t.Helper()
	key, err := keyfile.Load("../testdata/test-key.toml")
	if err != nil {
		t.Fatal(err)
	}
	return wire.Encrypted(key)
}

func decode(t testing.TB, framing wire.Framing, sealed []byte) wire.Message {
	t.Helper()
	frame, err := wire.Codec{Framing: framing, Versions: versions}.Open(nil, sealed)
	if err != nil {
		t.Fatal(err)
	}
	m, err := frame.Decode(wire.LayoutUnknown)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func checkVector(t *testing.T, v vector) {
	for framing, sealed := range map[wire.Framing][]byte{wire.Plain(): v.Plain, encrypted(t): v.Encrypted} {
		m := decode(t, framing, sealed)
		if m.Command().String() != v.Command {
			t.Errorf("%v: decoded a %v", framing, m.Command())
		}
		if diff := cmp.Diff(plainValue(t, v.Body), wireValue(t, m)); diff != "" {
			t.Errorf("%v: body (-want +got):\n%s", framing, diff)
		}
		got, err := wire.Codec{Framing: framing, Versions: versions}.Append(nil, m)
		if err != nil || !bytes.Equal(got, sealed) {
			t.Errorf("%v: encoded\n%x, %v; want\n%x", framing, got, err, sealed)
		}
	}
}

func TestVectors(t *testing.T) {
	for _, v := range frameVectors(t) {
		t.Run(v.Command, func(t *testing.T) { checkVector(t, v) })
	}
}

func plainValue(t *testing.T, text []byte) (value any) {
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	if err := dec.Decode(&value); err != nil {
		t.Fatal(err)
	}
	return value
}

type object = map[string]any

// wireValue spells m as the vectors do, field by field, so that two fields
// swapped in both the encoder and the decoder would still be noticed.
func wireValue(t *testing.T, m wire.Message) any {
	var spelled object
	switch m := m.(type) {
	case *wire.AdvocateDelivery:
		spelled = object{"_address": wire.AddrToUint32(m.Addr)}
	case *wire.SettingHostAddress:
		spelled = object{"_address": wire.AddrToUint32(m.Addr), "_group": int(m.Group)}
	case *wire.ClientPlayInfo:
		spelled = spellScores(m.Seats[0].Score, m.Seats[1].Score,
			object{
				"IpAddress": wire.AddrToUint32(m.Addr), "Count": m.Count, "IsValids": []bool{
					m.Seats[0].Valid, m.Seats[1].Valid,
				},
			})
	case *wire.PartyPlayInfo:
		var members, history []object
		for _, s := range m.Members {
			members = append(members, spellScores(s.Seats[0].Score, s.Seats[1].Score,
				object{
					"IpAddress": wire.AddrToUint32(s.Addr), "IsActive": s.Active, "Rankings": [2]uint8{
						s.Seats[0].Rank, s.Seats[1].Rank,
					},
				}))
		}
		for _, link := range m.History {
			history = append(history, object{"PacketNo": link.Packet, "Chain": link.Chain})
		}
		spelled = object{"Member": members, "ChainHistory": history, "Chain": m.Chain, "ChainMiss": m.ChainMisses,
			"MaxChain": m.MaxChain, "CalcStatus": m.CalcStatus, "IsFullChain": m.FullChain}
	case *wire.PartyMemberInfo:
		spelled = object{"MechaInfo": []object{spellMecha(m.Members[0], m.Layout), spellMecha(m.Members[1], m.Layout)}}
	case *wire.RequestJoin:
		spelled = object{
			"MechaInfo": spellMecha(m.Mecha, m.Layout), "GroupID": int(m.Group), "EventModeID": m.EventMode,
		}
	case *wire.StartPlay:
		spelled = object{"MaxMeasure": m.Longest.Microseconds(), "MyMeasure": m.Own.Microseconds()}
	default:
		body, err := wire.AppendBody(nil, m)
		if err != nil {
			t.Fatal(err)
		}
		return plainValue(t, body)
	}
	text, err := json.Marshal(spelled)
	if err != nil {
		t.Fatal(err)
	}
	return plainValue(t, text)
}

func spellScores(a, b wire.Score, into object) object {
	into["Achieves"], into["Combos"] = []any{a.Achievement, b.Achievement}, []any{a.Combo, b.Combo}
	into["MissNums"], into["Miss"] = []any{a.MissCount, b.MissCount}, []any{a.Miss, b.Miss}
	into["GameOvers"], into["FullCombos"] = []any{a.GameOver, b.GameOver}, []int{int(a.FullCombo), int(b.FullCombo)}
	return into
}

func spellMecha(m wire.MechaInfo, layout wire.Layout) object {
	a, b := m.Seats[0], m.Seats[1]
	spelled := object{
		"IsJoin": m.Joined, "IpAddress": wire.AddrToUint32(m.Addr), "MusicID": m.Music, "Entrys": []any{
			a.Entry, b.Entry,
		},
		"UserIDs": []int64{int64(a.UserID), int64(b.UserID)}, "UserNames": []any{a.Name, b.Name},
		"IconIDs":   []any{a.Icon, b.Icon},
		"FumenDifs": []int{int(a.Difficulty), int(b.Difficulty)}, "Rateing": []any{a.Rating, b.Rating},
		"ClassValue": []any{a.Class, b.Class}, "MaxClassValue": []any{a.MaxClass, b.MaxClass},
	}
	if layout == wire.LayoutNew {
		spelled["UserType"] = []any{a.UserType, b.UserType}
	}
	return spelled
}
