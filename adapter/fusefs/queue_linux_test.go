package fusefs

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLongQueueKeepsTheOutcomeForEachName(t *testing.T) {
	at := func(base string) location { return location{name: name{parent: 1, base: base}} }
	var q eventQueue
	q.push(event{op: opDelete, at: at("gone")})
	longest := 0
	for i := range minCompacted { // an editor's way to save
		temporary := at(fmt.Sprint("tmp", i))
		q.push(event{op: opCreate, at: temporary})
		q.push(event{op: opMove, from: temporary, at: at("saved")})
		longest = max(longest, len(q.events))
	}
	assert.Less(t, longest, minCompacted)

	var outcome []string
	for _, e := range compact(q.take(math.MaxInt)) {
		outcome = append(outcome, fmt.Sprint(e.op == opCreate, " ", e.at.base))
	}
	require.Less(t, len(outcome), 10)
	assert.Equal(t, "false gone", outcome[0])
	assert.Equal(t, "true saved", outcome[len(outcome)-1])
}
