package adapter

import "testing"

func FuzzParse(f *testing.F) {
	f.Add([]byte("\x45\x00\x00\x1d\x00\x00\x00\x00\x40\x11\x00\x00\x0a\x00\x00\x01\x0a\x00\x00\xff" +
		"\x80\x00\xc3\xb4\x00\x09\x00\x00x"))
	f.Add([]byte("\x00\x01\x08\x00\x06\x04\x00\x01macmac\x0a\x00\x00\x01macmac\x0a\x00\x00\x02"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, p := parse(data); p != nil && (!p.From.Addr().Is4() || !p.To.Addr().Is4() || len(p.Data) > len(data)) {
			t.Errorf("got %+v", p)
		}
	})
}
