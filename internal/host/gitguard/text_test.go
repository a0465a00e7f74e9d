package gitguard

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPercentEncodeIsQueryEscape(t *testing.T) {
	var all []byte
	for b := range 256 {
		all = append(all, byte(b))
	}
	require.Equal(t, url.QueryEscape(string(all)), percentEncode(string(all)))
}
