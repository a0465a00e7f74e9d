// Package crypt hashes and encrypts what a repository holds.
//
// An encrypted repository has one random key, which age wraps for its users. Every object is sealed
// under a key of its own, derived from that one, so no count of objects can make a nonce repeat.
package crypt

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
)

const (
	keySize  = 32
	saltSize = 16
	tagSize  = 16
)

// A Key is the secret of an encrypted repository. The nil Key is that of a plain one: it hashes
// with SHA-256 alone, and leaves data as it is.
type Key struct{ secret, hashKey []byte }

func newKey(secret []byte) *Key {
	k := &Key{secret: secret}
	k.hashKey = k.derive("hash")
	return k
}

// derive is HKDF's expansion, for one block.
func (k *Key) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, k.secret)
	mac.Write([]byte(purpose))
	mac.Write([]byte{1})
	return mac.Sum(nil)
}

// Hash names content.
func (k *Key) Hash(data []byte) [sha256.Size]byte {
	if k == nil {
		return sha256.Sum256(data)
	}
	mac := hmac.New(sha256.New, k.hashKey)
	mac.Write(data)
	return [sha256.Size]byte(mac.Sum(nil))
}

// Overhead is how many bytes [Cipher.Seal] adds.
func (k *Key) Overhead() int {
	if k == nil {
		return 0
	}
	return tagSize
}

// A Cipher seals the parts of one object.
type Cipher struct{ aead cipher.AEAD }

// Cipher returns the cipher of an object, whose name must never be used for other bytes.
func (k *Key) Cipher(object string) Cipher {
	if k == nil {
		return Cipher{}
	}
	block, _ := aes.NewCipher(k.derive("object " + object)) // the size is right
	aead, _ := cipher.NewGCM(block)
	return Cipher{aead}
}

func nonce(offset int) []byte {
	return binary.BigEndian.AppendUint64(make([]byte, 4, 12), uint64(offset))
}

// Seal appends a part to the object so far.
func (c Cipher) Seal(object, part []byte) []byte {
	if c.aead == nil {
		return append(object, part...)
	}
	return c.aead.Seal(object, nonce(len(object)), part, nil)
}

// Open returns the part that was sealed at an offset. It overwrites sealed.
func (c Cipher) Open(sealed []byte, offset int) (part []byte, ok bool) {
	if c.aead == nil {
		return sealed, true
	}
	part, err := c.aead.Open(sealed[:0], nonce(offset), sealed, nil)
	return part, err == nil
}

// SealDocument protects a small object that is read whole, and ties it to its name.
//
//	plain       text | line feed | SHA-256 of the name, a line feed and the text, in hex | line feed
//	encrypted   salt 16 | sealed text
func (k *Key) SealDocument(name string, text []byte) []byte {
	if k == nil {
		return append(bytes.Clone(text), trailer(name, text)...)
	}
	salt := make([]byte, saltSize)
	rand.Read(salt)
	return k.Cipher(name+"\n"+string(salt)).Seal(salt, text)
}

const trailerSize = 2*sha256.Size + 2

func trailer(name string, text []byte) string {
	sum := sha256.Sum256(append([]byte(name+"\n"), text...))
	return "\n" + hex.EncodeToString(sum[:]) + "\n"
}

// OpenDocument undoes SealDocument. It overwrites sealed.
func (k *Key) OpenDocument(name string, sealed []byte) (text []byte, ok bool) {
	if k == nil {
		end := max(0, len(sealed)-trailerSize)
		return sealed[:end], string(sealed[end:]) == trailer(name, sealed[:end])
	}
	if len(sealed) < saltSize {
		return nil, false
	}
	return k.Cipher(name+"\n"+string(sealed[:saltSize])).Open(sealed[saltSize:], saltSize)
}
