//go:build manual

package wire_test

import (
	"flag"
	"testing"
)

var vectorFile = flag.String("vectors", "", "a `file` in the form of testdata/frames.json")

// Bodies from a real game are not ours to ship.
func TestVectorsFromOutside(t *testing.T) {
	if *vectorFile == "" {
		t.Skip("needs -vectors")
	}
	vectors := readVectors(t, *vectorFile)
	if len(vectors) == 0 {
		t.Fatal("the file has no vectors")
	}
	for _, v := range vectors {
		checkVector(t, v)
	}
}
