package capture

import "testing"

type nowhere struct{}

func (nowhere) Receive(*Segment) {}
func (nowhere) Gap(int)          {}

func TestTinySegmentsAreHeldWithinTheLimit(t *testing.T) {
	var heldBytes, held int
	for range 2000 {
		r := Reassembler{to: nowhere{}, heldBytes: &heldBytes}
		r.Add(&Segment{SYN: true})
		for i := range maxHeld {
			r.Add(&Segment{Seq: uint32(10 + i), Data: []byte{0}})
		}
		held += len(r.held)
	}
	if held*100 > maxHeldBytes {
		t.Errorf("%d segments are held", held)
	}
}
