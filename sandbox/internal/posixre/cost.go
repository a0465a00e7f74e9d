package posixre

import (
	"fmt"
	"regexp/syntax"
	"sync"
)

// maxCompiledBytes limits the memory that the patterns of one [Budget] take once compiled.
const maxCompiledBytes = 256 << 20

const (
	instructionBytes = 64      // of one program, with its share of the matcher's queues
	regexpBytes      = 4 << 10 // what a Regexp takes however small
)

// A Budget counts the memory of the patterns of one command. It is safe for concurrent use.
type Budget struct {
	// Reserve, if set, is told the total whenever it is about to grow, by one goroutine at a time.
	Reserve func(bytes int)

	mu              sync.Mutex
	compiled, total int
}

func (b *Budget) add(compiled, total int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if compiled > 0 && b.compiled+compiled > maxCompiledBytes {
		return fmt.Errorf("compiled patterns exceed the limit of %d MiB", maxCompiledBytes>>20)
	}
	b.compiled += compiled
	b.total += total
	if total > 0 && b.Reserve != nil {
		b.Reserve(b.total)
	}
	return nil
}

// An account is the share of one Regexp in a Budget.
type account struct {
	budget          *Budget
	compiled, total int
}

// compile is called before a pattern is compiled to this many bytes.
func (a *account) compile(bytes int) error {
	if err := a.budget.add(bytes, bytes); err != nil {
		return err
	}
	a.compiled += bytes
	a.total += bytes
	return nil
}

// grow counts the states of an automaton, which have a limit of their own.
func (a *account) grow(bytes int) {
	_ = a.budget.add(0, bytes) // only compiling can fail
	a.total += bytes
}

func (a *account) release() {
	_ = a.budget.add(-a.compiled, -a.total)
	a.compiled, a.total = 0, 0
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
