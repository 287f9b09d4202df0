package wlproto

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/partylinkd/partylinkd/wire"
)

// A PseudonymKey turns user ids into pseudonyms. There are few enough ids to try
// them all, so a hash alone would hide nothing: the key is random, and never
// leaves the machine. Its bytes are behind a pointer so that they do not print.
type PseudonymKey struct{ secret *[32]byte }

// NewPseudonymKey returns a random key.
func NewPseudonymKey() PseudonymKey {
	key := PseudonymKey{new([32]byte)}
	rand.Read(key.secret[:])
	return key
}

// ParsePseudonymKey reads what [PseudonymKey.Text] wrote.
func ParsePseudonymKey(text []byte) (PseudonymKey, error) {
	secret, err := hex.AppendDecode(nil, bytes.TrimSpace(text))
	if err != nil || len(secret) != 32 {
		return PseudonymKey{}, errors.New("does not hold 64 hex digits")
	}
	return PseudonymKey{(*[32]byte)(secret)}, nil
}

// Text returns the key as a line of hex digits.
func (k PseudonymKey) Text() []byte { return fmt.Appendf(nil, "%x\n", k.secret[:]) }

// Pseudonym returns the id that replaces id outside its site. It is in [2^47, 2^48):
// above real ids, below the guest id, and exact in a float64. Its low 32 bits are in
// [2^30, 2^31), so the value in a play log is positive and above real ids too.
func (k PseudonymKey) Pseudonym(id wire.UserID) wire.UserID {
	mac := hmac.New(sha256.New, k.secret[:])
	mac.Write(binary.BigEndian.AppendUint64(nil, uint64(id)))
	return setPlayLogBits(wire.UserID(binary.BigEndian.Uint64(mac.Sum(nil))>>17 | 1<<47))
}

// SanitizeUserID returns id unchanged, unless it is negative as an int32. The game
// truncates a partner's id to that type for the play log, and the title server
// discards an upload in which it is negative.
func SanitizeUserID(id wire.UserID) wire.UserID {
	if int32(id) >= 0 {
		return id
	}
	return setPlayLogBits(id)
}

// setPlayLogBits moves the low 32 bits of id into [2^30, 2^31).
func setPlayLogBits(id wire.UserID) wire.UserID { return id&^(1<<31) | 1<<30 }
