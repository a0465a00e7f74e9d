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

// Stutter is Noise in which each run of 16 bytes comes twice, so that a store can compress it.
func Stutter[Seed byte | int | uint64](seed Seed, size int) []byte {
	data := Noise(seed, size)
	for at := 16; at < size; at += 32 {
		copy(data[at:], data[at-16:at])
	}
	return data
}
