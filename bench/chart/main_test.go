package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyRowsAgainstPeersAreDrawn(t *testing.T) {
	require.Equal(t, []bar{{"a/won", "ext4", 4.7, 2}, {"a/lost", "ext4", 0.01, 0}}, parse(`
| a/won | 11 µs | ext4 53 µs, p99 1 ms (4.70x) | 2x better than ext4 | 4.70x, met |
| a/lost | 213 ms | ext4 1.8 ms (0.01x) |  |  |
| a/budget | 1 s | budget 1.5 s (1.50x) | at most 1x budget | 0.67x, met |`))
}

func TestThePublishedChartShowsThePublishedFigures(t *testing.T) {
	page, err := os.ReadFile("../../docs/performance.md")
	require.NoError(t, err)
	chart, err := os.ReadFile("../../docs/performance.svg")
	require.NoError(t, err)
	require.Equal(t, draw(parse(string(page))), string(chart), "draw it again; see the command's comment")
}
