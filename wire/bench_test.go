package wire_test

import (
	"crypto/aes"
	"crypto/cipher"
	"testing"

	"github.com/partylinkd/partylinkd/wire"
)

// A codecCase encodes and decodes one message, with buffers of its own.
type codecCase struct {
	codec        wire.Codec
	message      wire.Message
	sealed, room []byte
}

func codecCases(t testing.TB) map[string]*codecCase {
	cases := make(map[string]*codecCase)
	for _, v := range frameVectors(t) {
		if v.Command != "ClientPlayInfo" && v.Command != "PartyPlayInfo" && v.Command != "StartRecruit" {
			continue
		}
		for framing, sealed := range map[wire.Framing][]byte{wire.Plain(): v.Plain, encrypted(t): v.Encrypted} {
			cases[v.Command+"/"+framing.String()] = &codecCase{
				wire.Codec{Framing: framing, Versions: versions}, decode(t, framing, sealed), sealed,
				make([]byte, wire.MaxFrameSize),
			}
		}
	}
	return cases
}

func (c *codecCase) encode(t testing.TB) {
	if _, err := c.codec.Append(c.room[:0], c.message); err != nil {
		t.Fatal(err)
	}
}

func (c *codecCase) decode(t testing.TB) {
	frame, err := c.codec.Open(c.room, c.sealed)
	if err == nil {
		err = frame.DecodeInto(c.message)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestReportsDoNotAllocate(t *testing.T) {
	for name, c := range codecCases(t) {
		// The race detector makes pools lose items, but less than one a run.
		if allocs := testing.AllocsPerRun(200, func() { c.encode(t) }) + testing.AllocsPerRun(200,
			func() { c.decode(t) }); allocs > 0 &&
			c.message.Command() != wire.CmdStartRecruit {
			t.Errorf("%s: %v allocations", name, allocs)
		}
	}
}

// BenchmarkCodec puts each encrypted case beside bare AES-CBC on as many bytes.
func BenchmarkCodec(b *testing.B) {
	cases := codecCases(b)
	block, _ := aes.NewCipher(make([]byte, 16))
	for _, command := range []string{"ClientPlayInfo", "PartyPlayInfo", "StartRecruit"} {
		plain, sealed := cases[command+"/plain"], cases[command+"/encrypted"]
		bare := func(mode cipher.BlockMode) func(testing.TB) {
			return func(testing.TB) { mode.CryptBlocks(sealed.room, sealed.sealed[4:]) }
		}
		for _, step := range []struct {
			name string
			run  func(testing.TB)
		}{
			{"encode/plain", plain.encode}, {"encode/encrypted", sealed.encode},
			{"encode/bare-AES", bare(cipher.NewCBCEncrypter(block, make([]byte, 16)))},
			{"decode/plain", plain.decode}, {"decode/encrypted", sealed.decode},
			{"decode/bare-AES", bare(cipher.NewCBCDecrypter(block, make([]byte, 16)))},
		} {
			b.Run(command+"/"+step.name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					step.run(b)
				}
			})
		}
	}
}

// BenchmarkRelay measures what a bridge or a hub does to each frame.
func BenchmarkRelay(b *testing.B) {
	cases := codecCases(b)
	for _, command := range []string{"ClientPlayInfo", "PartyPlayInfo", "StartRecruit"} {
		frame, _ := wire.Plain().Open(nil, cases[command+"/plain"].sealed)
		for _, step := range []struct {
			name string
			run  func()
		}{
			{"check", func() { frame.MayHoldUserID(); frame.Check() }},
			{"inspect", func() { frame.Inspect(wire.LayoutUnknown) }},
			{"edit", func() { masking.Apply(frame) }},
		} {
			b.Run(command+"/"+step.name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					step.run()
				}
			})
		}
	}
}
