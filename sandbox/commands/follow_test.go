package commands_test

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTailFollows(t *testing.T) {
	type step struct{ script, printed string }
	for line, steps := range map[string][]step{
		"tail -f -n1 fruit.txt": {
			{"", "cherry\n"}, {"echo fig >>fruit.txt", "fig\n"}, {"echo a >fruit.txt", "a\n"}, {"mv fruit.txt b; echo c >>b", "c\n"},
		},
		"tail -f -n1 nonl.txt empty": {
			{"", "==> nonl.txt <==\nlast\n==> empty <==\n"}, {"echo a >>empty", "a\n"}, {"echo b >>nonl.txt", "\n==> nonl.txt <==\nb\n"},
		},
		"tail -F -q -n1 fruit.txt new": {{"", "cherry\n"}, {"echo a >b; mv b fruit.txt", "a\n"}, {"echo c >new", "c\n"}},
	} {
		t.Run(line, func(t *testing.T) {
			fsys := newTree(t, nil)
			ctx, cancel := context.WithTimeout(t.Context(), scriptTimeout)
			defer cancel()
			output, input := io.Pipe()
			defer output.Close()
			cmd := command(ctx, fsys, line)
			cmd.Stdout = input
			go func() { input.CloseWithError(cmd.Run()) }()
			for _, s := range steps {
				require.Zero(t, run(t, fsys, "bash", "-c", s.script).status)
				got := make([]byte, len(s.printed))
				_, err := io.ReadFull(output, got)
				require.NoError(t, err)
				require.Equal(t, s.printed, string(got))
			}
		})
	}
}
