package wlproto

import (
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/wire"
)

func TestPseudonymFitsPlayLog(t *testing.T) {
	key, err := ParsePseudonymKey([]byte(strings.Repeat("5a", 32)))
	if err != nil {
		t.Fatal(err)
	}
	seen := make(map[wire.UserID]bool)
	for id := range wire.UserID(2000) {
		pseudonym := key.Pseudonym(id)
		if int32(pseudonym) < 1<<30 || pseudonym>>47 != 1 || seen[pseudonym] {
			t.Fatalf("pseudonym %#x of id %d is out of range or a duplicate", int64(pseudonym), int64(id))
		}
		seen[pseudonym] = true
	}
}

func TestSanitizeUserIDChangesOnlyNegativeInt32(t *testing.T) {
	for id, expected := range map[wire.UserID]wire.UserID{
		0: 0, 77: 77, 1<<31 - 1: 1<<31 - 1, wire.GuestUserID: wire.GuestUserID,
		1 << 31: 1 << 30, 1<<47 | 1<<31 | 5: 1<<47 | 1<<30 | 5,
	} {
		if actual := SanitizeUserID(id); actual != expected {
			t.Errorf("SanitizeUserID(%#x) = %#x, expected %#x", int64(id), int64(actual), int64(expected))
		}
	}
}
