package wire_test

import (
	"bytes"
	"io"
	"math"
	"net/netip"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	_ "github.com/partylinkd/partylinkd/internal/test/seeded"
	"github.com/partylinkd/partylinkd/wire"
)

// A drawer draws valid values.
type drawer struct{ *rapid.T }

func (d drawer) between(lo, hi int32) int32 { return rapid.Int32Range(lo, hi).Draw(d.T, "number") }
func (d drawer) any() int32                 { return d.between(math.MinInt32, math.MaxInt32) }
func (d drawer) natural() int32             { return d.between(0, math.MaxInt32) }
func (d drawer) bool() bool                 { return rapid.Bool().Draw(d.T, "flag") }
func (d drawer) addr() netip.Addr           { return wire.AddrFromUint32(uint32(d.any())) }
func (d drawer) layout() wire.Layout        { return wire.LayoutOld + wire.Layout(d.between(0, 1)) }
func (d drawer) state() wire.ClientStateID {
	return wire.ClientStateID(d.between(0, int32(wire.StateError)))
}

func (d drawer) mecha(layout wire.Layout) wire.MechaInfo {
	m := wire.MechaInfo{Joined: d.bool(), Addr: d.addr(), Music: d.natural()}
	for i := range m.Seats {
		m.Seats[i] = wire.Seat{
			Entry: d.bool(), UserID: wire.UserID(rapid.Int64().Draw(d.T, "id")),
			Name: rapid.StringN(0, 24, 96).Draw(d.T, "name"),
			Icon: d.any(), Difficulty: wire.Difficulty(d.between(-1, 4)), Rating: d.any(), Class: d.any(),
			MaxClass: d.any(),
		}
		if layout == wire.LayoutNew {
			m.Seats[i].UserType = d.any()
		}
	}
	return m
}

func (d drawer) recruit(layout wire.Layout) wire.RecruitInfo {
	return wire.RecruitInfo{
		Mecha: d.mecha(layout), Layout: layout, Music: d.natural(), Group: wire.Group(d.between(0, 1)),
		EventMode:  d.bool(),
		JoinNumber: d.between(0, 2), StartTicks: wire.Ticks(rapid.Int64Range(0, 3155378975999999999).Draw(d.T,
			"ticks")),
	}
}

func (d drawer) score() wire.Score {
	return wire.Score{
		Achievement: wire.Achievement(d.between(0, int32(wire.MaxUtageAchievement))), Combo: d.natural(),
		MissCount: d.natural(),
		Miss:      d.bool(), GameOver: d.bool(), FullCombo: wire.FullCombo(d.between(0, 4)),
	}
}

func (d drawer) memberScore() wire.MemberScore {
	return wire.MemberScore{
		Addr: d.addr(), Active: d.bool(), Seats: [2]wire.RankedScore{
			{Rank: 1, Score: d.score()}, {Rank: 4, Score: d.score()},
		},
	}
}

func (d drawer) roundTrips() wire.RoundTrips {
	longest := d.natural()
	return wire.RoundTrips{
		Longest: time.Duration(longest) * time.Microsecond,
		Own:     time.Duration(d.between(0, longest)) * time.Microsecond,
	}
}

func (d drawer) message(layout wire.Layout) wire.Message {
	advertiser := func() wire.Advertiser {
		return wire.Advertiser{Addr: d.addr(), Kind: wire.AdvertiseKind(d.between(0, 2))}
	}
	makers := []func() wire.Message{
		func() wire.Message {
			return &wire.RequestJoin{Mecha: d.mecha(layout), Layout: layout, EventMode: d.bool()}
		},
		func() wire.Message { return &wire.UpdateMechaInfo{Mecha: d.mecha(layout), Layout: layout} },
		func() wire.Message {
			return &wire.PartyMemberInfo{Members: [2]wire.MechaInfo{d.mecha(layout), d.mecha(layout)}, Layout: layout}
		},
		func() wire.Message { return &wire.StartRecruit{RecruitInfo: d.recruit(layout)} },
		func() wire.Message { return &wire.FinishRecruit{RecruitInfo: d.recruit(layout)} },
		func() wire.Message {
			return &wire.Kick{RecruitInfo: d.recruit(layout), By: wire.KickBy(d.between(0, 3))}
		},
		func() wire.Message {
			return &wire.ClientPlayInfo{
				Addr: d.addr(), Count: d.natural(), Seats: [2]wire.SeatReport{
					{Valid: d.bool(), Score: d.score()}, {Score: d.score()},
				},
			}
		},
		func() wire.Message {
			return &wire.PartyPlayInfo{
				Members: [2]wire.MemberScore{d.memberScore(), d.memberScore()},
				History: [10]wire.ChainLink{9: {Packet: d.any(), Chain: d.any()}},
				Chain:   d.any(), ChainMisses: d.any(), MaxChain: d.any(), CalcStatus: wire.CalcFinal,
				FullChain: d.bool(),
			}
		},
		func() wire.Message {
			return &wire.FinishNews{Addr: d.addr(), Valid: [2]bool{d.bool()}, GaugeStocks: [2]int32{1: d.any()}}
		},
		func() wire.Message { return &wire.ClientState{State: d.state()} },
		func() wire.Message { return &wire.StartClientState{State: d.state()} },
		func() wire.Message {
			return &wire.PartyMemberState{States: [2]wire.ClientStateID{d.state(), d.state()}}
		},
		func() wire.Message { return &wire.JoinResult{Result: wire.JoinResultID(d.between(0, 8))} },
		func() wire.Message { return &wire.StartPlay{RoundTrips: d.roundTrips()} },
		func() wire.Message { return &wire.AdvertiseRequest{Advertiser: advertiser()} },
		func() wire.Message { return &wire.AdvertiseResponse{Advertiser: advertiser()} },
		func() wire.Message { return &wire.AdvertiseGo{Advertiser: advertiser(), RoundTrips: d.roundTrips()} },
		func() wire.Message { return &wire.AdvocateDelivery{Addr: d.addr()} },
		func() wire.Message { return &wire.SettingHostAddress{Addr: d.addr(), Group: wire.Group(d.any())} },
		func() wire.Message { return &wire.SettingRequest{Group: wire.Group(d.any())} },
		func() wire.Message {
			return &wire.SettingResponse{Data: wire.SettingData{Valid: d.bool(), EventTracks: 1 + d.any()&3}}
		},
		func() wire.Message { return &wire.Hello{} },
		func() wire.Message { return &wire.CancelJoin{} },
	}
	return makers[d.between(0, int32(len(makers)-1))]()
}

func TestStreamsOfMessagesSurvive(t *testing.T) {
	framings := []wire.Framing{wire.Plain(), encrypted(t)}
	rapid.Check(t, func(t *rapid.T) {
		d := drawer{t}
		codec, layout := wire.Codec{Framing: framings[d.between(0, 1)], Versions: versions}, d.layout()
		var sent []wire.Message
		var stream []byte
		for range d.between(1, 20) {
			m := d.message(layout)
			var err error
			if stream, err = codec.Append(stream, m); err != nil {
				t.Fatal(err)
			}
			sent = append(sent, m)
		}
		cutters := []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader}
		reader := wire.NewReader(cutters[d.between(0, 2)](bytes.NewReader(stream)))
		for _, want := range sent {
			sealed, err := reader.Next()
			if err != nil {
				t.Fatal(err)
			}
			frame, err := codec.Open(nil, sealed)
			if err != nil {
				t.Fatal(err)
			}
			got, err := frame.Decode(layout)
			if diff := cmp.Diff(want, got, exactly); err != nil || diff != "" {
				t.Fatalf("%v\n%s", err, diff)
			}
		}
		if _, err := reader.Next(); err != io.EOF {
			t.Fatalf("after the last frame: %v", err)
		}
	})
}

func TestAReaderTakesFramesOfEverySize(t *testing.T) {
	for size := 20; size <= wire.MaxFrameSize; size += 16 {
		sealed, err := wire.Plain().Seal(nil, wire.Frame{Body: bytes.Repeat([]byte{byte(size)}, size-16)})
		if err != nil {
			t.Fatal(err)
		}
		reader := wire.NewReader(bytes.NewReader(bytes.Repeat(sealed, 3)))
		for range 3 {
			if got, err := reader.Next(); !bytes.Equal(got, sealed) {
				t.Fatalf("a frame of %d bytes came as %d: %v", size, len(got), err)
			}
		}
	}
}

func TestAnEditCanBeUndone(t *testing.T) {
	swap := wire.Edit{Addr: func(a netip.Addr) netip.Addr {
		o := a.As4()
		return netip.AddrFrom4([4]byte{o[3], o[2], o[1], o[0]})
	}}
	rapid.Check(t, func(t *rapid.T) {
		d := drawer{t}
		original, err := wire.NewFrame(versions, d.message(wire.LayoutOld))
		if err != nil {
			t.Fatal(err)
		}
		there, back := swap, swap
		there.From, there.To, back.From, back.To = wire.LayoutOld, wire.LayoutNew, wire.LayoutNew, wire.LayoutOld
		frame, err := there.Apply(original)
		if err == nil {
			frame, err = back.Apply(frame)
		}
		if err != nil || !bytes.Equal(frame.Body, original.Body) {
			t.Fatalf("got %q, %v; want %q", frame.Body, err, original.Body)
		}
	})
}

// Folding two reports must give the chain that sending both would.
func TestThenLosesNoNote(t *testing.T) {
	chain := func(chain int32, s wire.Score) int32 {
		if s.Miss {
			chain = 0
		}
		return chain + s.Combo
	}
	rapid.Check(t, func(t *rapid.T) {
		d := drawer{t}
		before, a, b := d.between(0, 999), wire.Score{Combo: d.between(0, 99), Miss: d.bool()},
			wire.Score{Combo: d.between(0, 99), Miss: d.bool()}
		if got, want := chain(before, a.Then(b)), chain(chain(before, a), b); got != want {
			t.Fatalf("%+v then %+v: chain %d, want %d", a, b, got, want)
		}
	})
}
