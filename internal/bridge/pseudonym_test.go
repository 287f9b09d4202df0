package bridge

import "testing"

// A stored key yields the pseudonym of the first release, except for bits 30 and 31.
func TestPseudonymKeyOfFormat1(t *testing.T) {
	const expected int64 = 206553900266205&^(1<<31) | 1<<30
	key, err := LoadPseudonymKey("../../testdata/format1/pseudonym.key")
	if err != nil {
		t.Fatal(err)
	}
	if actual := int64(key.Pseudonym(12345678)); actual != expected {
		t.Errorf("pseudonym is %d, expected %d", actual, expected)
	}
}
