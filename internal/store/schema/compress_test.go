package schema

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/sink"
)

type refusingCodec struct{ Codec }

func (refusingCodec) Expand(_, _ []byte) (int, error) { return 1, errors.New("not LZ4") }

func TestAnExtentThatCannotBeDecodedIsDamaged(t *testing.T) {
	for _, codec := range []Codec{nil, refusingCodec{}} {
		for _, body := range [][]byte{{}, {codecLZ4, 'x'}, {codecLZ4 + 1, 'x'}} {
			kv := rows{string(extentKey(7)): seal(extentKey(7), body)}
			data, err := New(kv, Options{Codec: codec}).AppendBlock(nil, 7, 1)
			require.ErrorIs(t, err, sink.ErrDamaged)
			require.ErrorContains(t, err, "extent 7 cannot be decoded")
			require.Empty(t, data)
		}
	}
}
