package jq

import (
	"hash/maphash"
	"math/bits"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
)

// An object keeps its members in the order in which they were added.
type object struct {
	list[member]
	index    *index // made once a long list has been searched a few times
	searches int
}

type member struct {
	key   string
	value any
}

const shortObject = 32

// newObject is newArray for members whose keys all differ.
func (m *machine) newObject(members []member) *object {
	return meter.Allocated(&m.Meter, &object{list: list[member]{items: members}}, 64+boxBytes*len(members))
}

// objectOf makes an object of members, in which the last value of a key takes the place of the first.
func (m *machine) objectOf(members ...member) *object {
	o := m.newObject(meter.Slice(&m.Meter, members)[:0])
	for _, item := range members {
		if i := o.find(m, item.key); i >= 0 {
			o.items[i] = item
		} else {
			o.items = append(o.items, item)
		}
	}
	return o
}

// find returns the place of a key, or -1.
func (o *object) find(m *machine, key string) int {
	members := o.view(m)
	if len(members) > shortObject {
		o.searches++
		if o.index == nil && o.searches > 4 {
			o.index = new(index)
		}
		if o.index != nil {
			return o.index.find(m, members, key)
		}
	}
	for i := range members {
		if members[i].key == key {
			return i
		}
	}
	return -1
}

// get returns the value of a key, or null.
func (o *object) get(m *machine, key string) any {
	if i := o.find(m, key); i >= 0 {
		return o.items[i].value
	}
	return nil
}

func (m *machine) withMember(o *object, key string, v any) *object {
	next, i := m.newObject(nil), o.find(m, key)
	if i < 0 {
		i = len(o.items)
	}
	if o.spare > 0 { // it is one of a series of versions, and unlikely to be searched again
		next.index, next.searches, o.index = o.index, o.searches, nil
	}
	o.derive(m, &next.list, i, i+1)
	next.items[i] = member{key, v}
	return next
}

// An index is a hash table of the places of members. Unlike a map it holds no pointers for the
// collector to follow, and grows without reading the keys again.
type index struct {
	slots []slot // at most half of them are taken
	size  int    // how many members it has seen
}

type slot struct{ hash, place uint32 } // place counts from 1, and is 0 in a free slot

var seed = maphash.MakeSeed()

func hashOf(key string) uint32 { return uint32(maphash.String(seed, key)) }

// find first takes in the members that were added since the last call.
func (x *index) find(m *machine, members []member, key string) int {
	if 2*len(members) > len(x.slots) {
		old := x.slots
		x.slots = meter.Slice(&m.Meter, make([]slot, 2<<bits.Len(uint(len(members)))))
		for _, s := range old {
			if s.place > 0 {
				x.add(s)
			}
		}
	}
	for ; x.size < len(members); x.size++ {
		x.add(slot{hashOf(members[x.size].key), uint32(x.size + 1)})
	}
	hash, mask := hashOf(key), uint32(len(x.slots)-1)
	for at := hash & mask; x.slots[at].place > 0; at = (at + 1) & mask {
		if s := x.slots[at]; s.hash == hash && members[s.place-1].key == key {
			return int(s.place - 1)
		}
	}
	return -1
}

func (x *index) add(s slot) {
	mask := uint32(len(x.slots) - 1)
	at := s.hash & mask
	for x.slots[at].place > 0 {
		at = (at + 1) & mask
	}
	x.slots[at] = s
}
