package content

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
)

func (t *pieceTree) depth() int {
	if t == nil {
		return 0
	}
	return 1 + max(t.left.depth(), t.right.depth())
}

func TestPieceTreeStaysShallow(t *testing.T) {
	const size, writes = 1 << 22, 20_000
	random := rand.New(rand.NewPCG(1, 0))
	for name, offset := range map[string]func(int64) int64{
		"random":    func(int64) int64 { return random.Int64N(size) },
		"forwards":  func(i int64) int64 { return 2 * i },
		"backwards": func(i int64) int64 { return size - 2*i - 1 },
		"strided":   func(i int64) int64 { return i * 4096 % (size - 1) },
	} {
		r, part := New(make([]byte, size), nil), New([]byte("x"), nil)
		for i := range int64(writes) {
			r = r.Splice(offset(i), part)
		}
		assert.Less(t, r.tree.depth(), 60, name)
	}
}
