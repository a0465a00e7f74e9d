package schema

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/storeerr"
)

type refusingCodec struct{ Codec }

func (refusingCodec) Expand(_, _ []byte) (int, error) { return 1, errors.New("not LZ4") }

func TestAnExtentThatCannotBeDecodedIsDamaged(t *testing.T) {
	for _, codec := range []Codec{nil, refusingCodec{}} {
		for _, body := range [][]byte{{}, {codecLZ4, 'x'}, {codecLZ4 + 1, 'x'}} {
			err := decodeExtent(7, body, codec, func([]byte) { require.Fail(t, "it was served") })
			require.ErrorIs(t, err, storeerr.ErrDamaged)
			require.ErrorContains(t, err, "extent 7")
		}
	}
}
