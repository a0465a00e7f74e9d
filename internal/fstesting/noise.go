package fstesting

import (
	"encoding/binary"
	"math/rand/v2"
)

// Noise returns bytes that follow from the seed, and that no store can compress or share.
func Noise[Seed byte | int | uint64](seed Seed, size int) []byte {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], uint64(seed))
	data := make([]byte, size)
	_, _ = rand.NewChaCha8(key).Read(data)
	return data
}
