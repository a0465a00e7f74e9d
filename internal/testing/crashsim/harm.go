package crashsim

import (
	"bytes"
	"math/rand/v2"
	"slices"
)

// A Harm is a kind of damage.
type Harm struct {
	Name string
	// Apply damages the victim's files. It may leave them as they are if it does not apply.
	Apply func(Victim)
	// Wide says that it takes more than one block, and so may cost any number of files or writes.
	Wide bool
	// Stale says that it puts back what was once valid. To the very last write of a crashed store,
	// that leaves no trace.
	Stale bool
	// Misleads says that it may make a freed block pass for one in use. With a second harm, a salvage
	// may then find an earlier version of a file.
	Misleads bool
}

// A Victim is a store to be damaged.
type Victim struct {
	*rand.Rand
	Image Image
	Sound Image   // before any harm; not to be changed
	Past  []Image // the same store at earlier times; not to be changed
}

// A Place is one block of a file.
type Place struct {
	Name  string
	Block int
}

// Bytes returns the block in image, or nil if the file does not reach it.
func (p Place) Bytes(image Image) []byte {
	file := image[p.Name]
	if start := p.Block * BlockSize; start < len(file) {
		return file[start:min(start+BlockSize, len(file))]
	}
	return nil
}

// Places lists the blocks that are not all zeros and that wanted accepts.
func (v Victim) Places(wanted func(Place) bool) (places []Place) {
	for _, name := range v.Image.Names() {
		for p := (Place{Name: name}); p.Bytes(v.Image) != nil; p.Block++ {
			if !bytes.HasPrefix(zeros[:], p.Bytes(v.Image)) && wanted(p) {
				places = append(places, p)
			}
		}
	}
	return places
}

func (v Victim) anyBlock() []Place { return v.Places(func(Place) bool { return true }) }

var zeros [BlockSize]byte

func used(block []byte) int { return len(bytes.TrimRight(block, "\x00")) }

// BlockHarms returns each way to damage one block, aimed at one of those that aim lists.
func BlockHarms(what string, aim func(Victim) []Place) []Harm {
	harm := func(name string, apply func(Victim, Place, []byte)) Harm {
		return Harm{Name: name + " " + what, Apply: func(v Victim) {
			if places := aim(v); len(places) > 0 {
				p := pick(v.Rand, places...)
				apply(v, p, p.Bytes(v.Image))
			}
		}}
	}
	stale := harm("an earlier version of", func(v Victim, p Place, block []byte) {
		versions := slices.DeleteFunc(slices.Clone(v.Past), func(past Image) bool {
			return p.Bytes(past) == nil || bytes.Equal(p.Bytes(past), block)
		})
		if len(versions) > 0 {
			copy(block, p.Bytes(pick(v.Rand, versions...)))
		}
	})
	stale.Stale = true
	return []Harm{
		stale,
		harm("a flipped bit in", func(v Victim, _ Place, block []byte) { block[v.IntN(used(block))] ^= 1 << v.IntN(8) }),
		harm("a flipped bit near the start of", func(v Victim, _ Place, block []byte) {
			block[v.IntN(min(len(block), pick(v.Rand, 16, 80, 400)))] ^= 1 << v.IntN(8)
		}),
		harm("zeros for", func(_ Victim, _ Place, block []byte) { clear(block) }),
		harm("noise in a sector of", func(v Victim, _ Place, block []byte) {
			copy(block[v.IntN(used(block))/sectorSize*sectorSize:], noise(v.Rand, sectorSize))
		}),
	}
}

// Harms can be done to any store.
var Harms = append(
	BlockHarms("any block", Victim.anyBlock),
	Harm{Name: "truncation", Wide: true, Apply: func(v Victim) {
		if places := v.anyBlock(); len(places) > 0 {
			p := pick(v.Rand, places...)
			end := p.Block*BlockSize + pick(v.Rand, 0, v.IntN(len(p.Bytes(v.Image))))
			v.Image[p.Name] = v.Image[p.Name][:max(end, 1)] // with all its files empty, no store was ever there
		}
	}},
	Harm{Name: "a run of zeroed blocks", Wide: true, Apply: func(v Victim) {
		places := v.anyBlock()
		places = places[v.IntN(len(places)+1):]
		for _, p := range places[:min(len(places), 2+v.IntN(16))] {
			clear(p.Bytes(v.Image))
		}
	}},
	Harm{Name: "a block written to the wrong place", Apply: func(v Victim) {
		if places := v.anyBlock(); len(places) > 0 {
			copy(pick(v.Rand, places...).Bytes(v.Image), pick(v.Rand, places...).Bytes(v.Image))
		}
	}, Stale: true},
)
