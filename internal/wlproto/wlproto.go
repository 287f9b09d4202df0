// Package wlproto has the messages of version 1 of the WorldLink mod's protocol:
// the lobby's JSON and the relay's lines. The client, the hub and the capture
// decoder share them.
package wlproto

import (
	"crypto/md5"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"

	"github.com/partylinkd/partylinkd/wire"
)

// An Address stands for a game, on the relay and inside every game message. It
// can be any number, so it may look like a loopback or multicast address.
type Address uint32

// AddressOf is the inverse of [Address.IP].
func AddressOf(ip netip.Addr) Address { return Address(wire.AddrToUint32(ip)) }

// IP returns a as package wire shows it.
func (a Address) IP() netip.Addr { return wire.AddrFromUint32(uint32(a)) }

func (a Address) String() string { return a.IP().String() }

// A Keychip is the name that a game picks for itself. Whoever knows it can pose
// as that game, so it prints as "hidden".
type Keychip string

// Format implements [fmt.Formatter].
func (Keychip) Format(w fmt.State, _ rune) { io.WriteString(w, "hidden") }

// Address returns the address of the game with this keychip.
func (k Keychip) Address() Address {
	sum := md5.Sum([]byte(k))
	return Address(binary.BigEndian.Uint32(sum[:]))
}

// NewKeychip picks a keychip as the mod does, but only one whose address cannot
// be mistaken for a cabinet's or for a special one.
func NewKeychip() Keychip {
	for {
		k := Keychip(fmt.Sprint("W9", 100_000_000+rand.IntN(900_000_000)))
		if ip := k.Address().IP(); ip.IsGlobalUnicast() && !ip.IsPrivate() {
			return k
		}
	}
}
