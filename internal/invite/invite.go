// Package invite encodes a link's secret, and the addresses at which its sites can be
// reached, as one line of text. docs/reference/invite-format.md describes the format.
package invite

import (
	"encoding/base32"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/partylinkd/partylinkd/internal/netaddr"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/internal/tunnel/rendezvous"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// The kinds of error that this package returns. None quotes the invite.
const (
	ErrMissing    diag.Kind = "invite_missing"
	ErrBareSecret diag.Kind = "invite_is_bare_secret"
	ErrMultiple   diag.Kind = "invite_multiple"
	ErrVersion    diag.Kind = "invite_unknown_version"
	ErrTruncated  diag.Kind = "invite_truncated"
	ErrCorrupt    diag.Kind = "invite_corrupt"
	ErrNoAddress  diag.Kind = "invite_no_address"
	ErrBadAddress diag.Kind = "invite_invalid_address"
	ErrTooLarge   diag.Kind = "invite_too_large"
)

const (
	formatName    = "partyinvite"
	formatVersion = "1"
	// maxSize is the largest encoded size in bytes. It keeps the text below 1,024
	// characters, the longest line that a terminal on macOS accepts.
	maxSize = 600

	sizeFieldSize = 2
	checksumSize  = 4
	minSize       = sizeFieldSize + tunnel.SecretSize + checksumSize

	tagVia  = 1
	tagPeer = 2
)

// encoding has no character that a chat program or a shell interprets.
var encoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// An Invite is what a site needs to join a link.
type Invite struct {
	Secret tunnel.Secret
	// Via and Peers are as in [tunnel.Config].
	Via, Peers []string
}

// Encode returns the invite's text, which reveals the secret.
func (i Invite) Encode() (string, error) {
	if err := i.validate(); err != nil {
		return "", err
	}
	data := append(make([]byte, sizeFieldSize), i.Secret.Bytes()...)
	data = appendAddresses(data, tagVia, i.Via)
	data = appendAddresses(data, tagPeer, i.Peers)
	size := len(data) + checksumSize
	if size > maxSize {
		return "", diag.New(ErrTooLarge, diag.Fields{"size_bytes": size, "limit_bytes": maxSize})
	}
	binary.BigEndian.PutUint16(data, uint16(size))
	data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
	return formatName + formatVersion + "-" + encoding.EncodeToString(data), nil
}

// appendAddresses appends each address with its tag and a terminating zero byte.
func appendAddresses(data []byte, tag byte, addresses []string) []byte {
	for _, address := range addresses {
		data = slices.Concat(data, []byte{tag}, []byte(address), []byte{0})
	}
	return data
}

// decode is the inverse of [Invite.Encode] for the digits after the prefix. It ignores
// digits beyond the size that the invite states.
func decode(digits string) (Invite, error) {
	const sizeDigitCount = 4
	if len(digits) < sizeDigitCount {
		return Invite{}, diag.New(ErrTruncated, nil)
	}
	header, err := encoding.DecodeString(digits[:sizeDigitCount])
	if err != nil {
		return Invite{}, diag.New(ErrCorrupt, nil)
	}
	size := int(binary.BigEndian.Uint16(header))
	if size < minSize || size > maxSize {
		return Invite{}, diag.New(ErrCorrupt, nil)
	}
	digitCount := encoding.EncodedLen(size)
	if len(digits) < digitCount {
		return Invite{}, diag.New(ErrTruncated, nil)
	}
	data, err := encoding.DecodeString(digits[:digitCount])
	if err != nil {
		return Invite{}, diag.New(ErrCorrupt, nil)
	}
	body, checksum := data[:size-checksumSize], data[size-checksumSize:]
	if crc32.ChecksumIEEE(body) != binary.BigEndian.Uint32(checksum) {
		return Invite{}, diag.New(ErrCorrupt, nil)
	}
	return decodeFields(body[sizeFieldSize:])
}

func decodeFields(fields []byte) (Invite, error) {
	result := Invite{Secret: tunnel.SecretFromBytes([tunnel.SecretSize]byte(fields))}
	for rest := string(fields[tunnel.SecretSize:]); rest != ""; {
		tag := rest[0]
		address, remainder, isTerminated := strings.Cut(rest[1:], "\x00")
		switch {
		case !isTerminated:
			return Invite{}, diag.New(ErrCorrupt, nil)
		case tag == tagVia:
			result.Via = append(result.Via, address)
		case tag == tagPeer:
			result.Peers = append(result.Peers, address)
		default:
			return Invite{}, diag.New(ErrVersion, nil)
		}
		rest = remainder
	}
	if err := result.validate(); err != nil {
		return Invite{}, err
	}
	return result, nil
}

func (i Invite) validate() error {
	switch {
	case len(i.Via)+len(i.Peers) == 0:
		return diag.New(ErrNoAddress, nil)
	case len(i.Via) > tunnel.MaxHubs:
		return diag.New(tunnel.HubLimit, diag.Fields{"count": len(i.Via), "limit": tunnel.MaxHubs})
	case len(i.Peers) > tunnel.MaxSites:
		return diag.New(tunnel.PeerLimit, diag.Fields{"count": len(i.Peers), "limit": tunnel.MaxSites})
	}
	for _, address := range i.Via {
		if err := ValidateVia(address); err != nil {
			return err
		}
	}
	for _, address := range i.Peers {
		if err := ValidatePeer(address); err != nil {
			return err
		}
	}
	return nil
}

// ValidateVia returns an error if address cannot be in [Invite.Via].
func ValidateVia(address string) error {
	if !strings.Contains(address, "://") {
		return ValidatePeer(address)
	}
	_, err := rendezvous.ParseHub(address)
	if err != nil || text.Clean(address) != address {
		return diag.Wrap(ErrBadAddress, diag.New(rendezvous.ErrInvalidURL, nil), diag.Fields{})
	}
	return nil
}

// ValidatePeer returns an error if address cannot be in [Invite.Peers]. It rejects the
// game's ports: another person writes the invite, and one datagram can jam a cabinet.
func ValidatePeer(address string) error {
	parsed, err := netaddr.Parse(text.Clean(address), tunnel.DefaultPort)
	switch {
	case err != nil:
		return diag.Wrap(ErrBadAddress, err, diag.Fields{})
	case text.Clean(address) != address:
		return diag.New(ErrBadAddress, diag.Fields{})
	case parsed.Port >= wire.PartyPort && parsed.Port <= wire.DeliveryPort:
		return diag.New(ErrBadAddress, diag.Fields{"game_port": parsed.Port})
	}
	return nil
}
