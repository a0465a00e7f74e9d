package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyRowsAgainstPeersAreDrawn(t *testing.T) {
	require.Equal(t, []bar{{"a/won", "SQLite", 4.7, 2}, {"a/lost", "ext4", 0.5, 0.8}}, parse(`
| a/won | 11 µs | SQLite 53 µs, p99 1 ms | 4.7x | 2x |
| a/lost | 2 ms | ext4 1 ms | **0.5x** | 0.8x |
| a/ourselves | 2 ms | a tenth the size 1 ms | 0.5x | 0.33x |
| a/budget | 1 s | budget 1.5 s | 1.5x | 1x |`))
}

func TestThePublishedChartShowsThePublishedFigures(t *testing.T) {
	page, err := os.ReadFile("../../docs/performance.md")
	require.NoError(t, err)
	chart, err := os.ReadFile("../../docs/performance.svg")
	require.NoError(t, err)
	require.Equal(t, draw(parse(string(page))), string(chart), "draw it again; see the command's comment")
}
