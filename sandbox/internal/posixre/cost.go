package posixre

import (
	"fmt"
	"regexp/syntax"
)

// maxCompiledBytes limits the memory that the patterns of one [Budget] take once compiled.
const maxCompiledBytes = 256 << 20

const (
	instructionBytes = 64      // of one program, with its share of the matcher's queues
	regexpBytes      = 4 << 10 // what a Regexp takes however small
)

// A Budget counts the memory of the patterns of one command. A nil one counts each on its own.
type Budget struct {
	// Reserve, if set, is told the total whenever it is about to grow.
	Reserve         func(bytes int)
	compiled, total int
}

// compile is called before a pattern is compiled to this many bytes.
func (b *Budget) compile(bytes int) error {
	if b == nil {
		b = new(Budget)
	}
	b.compiled += bytes
	if b.compiled > maxCompiledBytes {
		return fmt.Errorf("compiled patterns exceed the limit of %d MiB", maxCompiledBytes>>20)
	}
	b.grow(bytes)
	return nil
}

func (b *Budget) grow(bytes int) {
	if b != nil && b.Reserve != nil {
		b.total += bytes
		b.Reserve(b.total)
	}
}

// Cost is about the bytes that package regexp compiles a tree to, at most maxCompiledBytes and one.
// A repeat count makes that a thousand times the size of its text.
func Cost(re *syntax.Regexp) int {
	bytes := int64(instructionBytes)
	if re.Op == syntax.OpLiteral {
		bytes *= int64(len(re.Rune))
	}
	for _, sub := range re.Sub {
		bytes += int64(Cost(sub))
	}
	if re.Op == syntax.OpRepeat {
		bytes = (bytes - instructionBytes) * int64(max(re.Min, re.Max, 1))
	}
	return int(min(bytes, maxCompiledBytes+1))
}
