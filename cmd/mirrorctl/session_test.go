package main

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/mirror/live"
)

func TestAReadOutlastsItsOwnerUnlessItHasPrinted(t *testing.T) {
	t.Parallel()
	for printed, want := range map[string]error{"": nil, "half ": live.ErrNotServing} {
		m := hold(t, filepath.Join(t.TempDir(), "s.db"))
		server, err := live.Serve(m, nil)
		require.NoError(t, err)
		var stdout strings.Builder
		a := &app{stdout: &stdout, wait: patience}
		err = a.read(t.Context(), m.Path(), func(s live.Session, out printer) error {
			if printed != "" {
				require.NoError(t, out.print(nil, "%s", printed))
			}
			require.NoError(t, errors.Join(server.Close(), m.Close()))
			_, err := s.List(t.Context(), "/", live.Query{})
			return err
		})
		require.ErrorIs(t, err, want)
		require.Equal(t, printed, stdout.String())
	}
}
