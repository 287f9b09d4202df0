package wire

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/sha1"
	"fmt"
	"io"
	"sync"
)

// A Key is the AES-128 key and the fixed IV of encrypted frames. The game's own
// values belong to its maker; a cabinet's owner supplies them in a key file
// (see package keyfile). A Key never prints its contents.
type Key struct {
	key, iv [16]byte
}

// NewKey returns the Key with the given AES key and IV.
func NewKey(key, iv [16]byte) Key { return Key{key, iv} }

// DeriveKey derives a Key as the game does, by PBKDF2-HMAC-SHA1.
func DeriveKey(keyPassphrase, ivPassphrase string, salt [16]byte) (Key, error) {
	const rounds = 1000
	key, keyErr := pbkdf2.Key(sha1.New, keyPassphrase, salt[:], rounds, blockLen)
	iv, ivErr := pbkdf2.Key(sha1.New, ivPassphrase, salt[:], rounds, blockLen)
	if err := first(keyErr, ivErr); err != nil {
		return Key{}, fmt.Errorf("derive key: %w", err)
	}
	return NewKey([16]byte(key), [16]byte(iv)), nil
}

// Format implements [fmt.Formatter], to keep the key out of logs.
func (Key) Format(w fmt.State, _ rune) { io.WriteString(w, "[key]") }

// cbc runs AES-CBC from the same IV every time. Block modes have state, and
// making one allocates, so they are pooled.
type cbc struct {
	iv                     [16]byte
	encrypters, decrypters sync.Pool
}

// restartable is what crypto/cipher's CBC modes are; crypto/tls relies on it too.
type restartable interface {
	cipher.BlockMode
	SetIV([]byte)
}

func newCBC(key Key) *cbc {
	block, _ := aes.NewCipher(key.key[:]) // fails only on a bad length
	c := &cbc{iv: key.iv}
	c.encrypters.New = func() any { return cipher.NewCBCEncrypter(block, c.iv[:]) }
	c.decrypters.New = func() any { return cipher.NewCBCDecrypter(block, c.iv[:]) }
	return c
}

func (c *cbc) encrypt(blocks []byte)   { c.run(&c.encrypters, blocks, blocks) }
func (c *cbc) decrypt(dst, src []byte) { c.run(&c.decrypters, dst, src) }

func (c *cbc) run(modes *sync.Pool, dst, src []byte) {
	mode := modes.Get().(restartable)
	mode.SetIV(c.iv[:])
	mode.CryptBlocks(dst, src)
	modes.Put(mode)
}
