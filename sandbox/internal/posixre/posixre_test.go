package posixre

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"regexp/syntax"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
)

func spans(ctx context.Context, re *Regexp, subject string) (all [][2]int, err error) {
	for match, err := range re.All(ctx, []byte(subject), false) {
		if err != nil {
			return nil, err
		}
		all = append(all, [2]int(match))
	}
	return all, nil
}

func TestAll(t *testing.T) {
	for _, tc := range []struct {
		opts             Options
		pattern, subject string
		want             [][2]int
	}{
		{Options{}, `a\|ab`, "abab", [][2]int{{0, 2}, {2, 4}}},
		{Options{Syntax: Perl}, `a|ab`, "abab", [][2]int{{0, 1}, {2, 3}}},
		{Options{}, `a*`, "baac", [][2]int{{0, 0}, {1, 3}, {4, 4}}},
		{Options{}, `^a`, "aa", [][2]int{{0, 1}}},
		{Options{Bytes: true}, `.`, "é", [][2]int{{0, 1}, {1, 2}}},
		{Options{}, `.`, "é\xff日", [][2]int{{0, 2}, {3, 6}}},
		{Options{}, `[“”]`, "“a—”", [][2]int{{0, 3}, {7, 10}}},
		{Options{}, `x*`, "é", [][2]int{{0, 0}, {2, 2}}},
		{Options{}, `\b[a-z]`, "éa b", [][2]int{{4, 5}}},
		{Options{Word: true}, `caf`, "café caf", [][2]int{{6, 9}}},
		{Options{IgnoreCase: true}, `привет`, "о ПРИВЕТ", [][2]int{{3, 15}}},
		{Options{IgnoreCase: true}, `mask`, "ma\u017f\u212a", [][2]int{{0, 7}}},
		{Options{Sed: true}, `\xc3\xa9\+`, "éé", [][2]int{{0, 4}}},
		{Options{Syntax: Awk}, `[\]\101]+\y\/`, "]A/", [][2]int{{0, 3}}},
		{Options{Syntax: Rust}, `\p{Han}+?\x{263a}`, "a日本☺", [][2]int{{1, 10}}},
		{Options{Syntax: Rust}, `(?s:.).`, "\n\na", [][2]int{{1, 3}}},
		{Options{Syntax: Perl}, `(?<q>['"])(?<=\W)\w++\k<q>`, `"é'a'`, [][2]int{{3, 6}}},
		{Options{Syntax: Perl}, `(?>a+)a`, "aaa", nil},
		{Options{Syntax: Extended}, `\b(.*)x`, "é" + strings.Repeat("é", maxTracedBytes) + "x", [][2]int{{0, 2*maxTracedBytes + 3}}},
		{Options{IgnoreCase: true}, "\xe9k", "\xc9k\xe9K", [][2]int{{2, 4}}},
		{Options{Word: true}, `a`, "a aa a", [][2]int{{0, 1}, {5, 6}}},
		{Options{Syntax: Extended}, `(a|b)\1`, "abba", [][2]int{{1, 3}}},
		{Options{Syntax: Perl}, `(?<!x)a\Kb`, "xab ab", [][2]int{{5, 6}}},
		{Options{}, `b$`, strings.Repeat("b", longSubject), [][2]int{{longSubject - 1, longSubject}}},
	} {
		re, err := Compile([]string{tc.pattern}, tc.opts)
		require.NoError(t, err)
		got, err := spans(t.Context(), re, tc.subject)
		require.NoError(t, err)
		assert.Equal(t, tc.want, got, tc.pattern)
	}
}

func TestAutomatonAgreesWithRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(n int, from ...string) (text string) {
		for range random.IntN(n) {
			text += from[random.IntN(len(from))]
		}
		return text
	}
	for range testenv.Size(100, 700) {
		pattern := pick(6, "a", "ab", "B", "(b*?)", "B*", ".", "[^a]", "(a|b )+", "^", "$", `\b`, `\B`, `\w{2}`, "(.*)", "(a*|B)*", "(a|ab)(b?)", "|", "\xe9", "—", "[^—]")
		flag := func() bool { return random.IntN(3) == 0 }
		re, err := Compile([]string{pattern}, Options{
			Syntax: []Syntax{Extended, Rust}[random.IntN(2)], IgnoreCase: flag(), Word: flag(), Whole: flag(), Multiline: flag(), Bytes: flag(),
		})
		require.NoError(t, err, pattern)
		for i := 0; i < 20 && re.anywhere != nil; i++ {
			subject := pick(8, "a", "b", "B", " ", "\n", "\xe9", "—") + pick(2, strings.Repeat("-", shortSubject)+"ab")
			got, err := re.anywhere.match(t.Context(), []byte(subject))
			require.NoError(t, err)
			want, err := re.run(t.Context(), first, []byte(subject), 0, false)
			require.NoError(t, err)
			require.Equal(t, want != nil, got, "%q on %q", pattern, subject)
			for from := 0; from <= len(subject); from = re.after([]byte(subject), from) {
				if from > 0 {
					_, size := re.before([]byte(subject), from)
					want, err = re.run(t.Context(), later, []byte(subject), from-size, false)
					require.NoError(t, err)
				}
				f := re.finder(t.Context(), []byte(subject), true)
				match, err := f.next(from)
				require.NoError(t, err)
				if re.opts.Word && want != nil && match != nil {
					continue // the programs count the bytes beside a word, so they may prefer another match
				}
				require.Equal(t, want, match, "%q on %q from %d", pattern, subject, from)
			}
		}
	}
}

func TestNeedlesAreFoundWhereverTheyLie(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	text := func(length int) []byte {
		data := make([]byte, length)
		for i := range data {
			data[i] = "abAB!\x01\x80"[random.IntN(7)]
		}
		return data
	}
	ascii := func(data []byte) []byte { return bytes.ReplaceAll(data, []byte{0x80}, []byte{'?'}) }
	for range 3000 {
		wanted, subject, fold := bytes.ReplaceAll(text(1+random.IntN(4)), []byte{0x80}, []byte{'a'}), text(random.IntN(300)), random.IntN(2) == 0
		from := random.IntN(len(subject) + 1)
		want := bytes.Index(subject[from:], wanted)
		if fold {
			want = bytes.Index(bytes.ToLower(ascii(subject[from:])), bytes.ToLower(wanted))
		}
		if want < 0 {
			want = len(subject) - from
		}
		require.Equal(t, from+want, newNeedles(wanted, fold)[0].index(subject, from), "%q in %q", wanted, subject)
	}
}

func TestSkipperPassesNoMatch(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	pick := func(n int, from ...string) (text string) {
		for range n {
			text += from[random.IntN(len(from))]
		}
		return text
	}
	skipped := 0
	for range 500 {
		pattern := pick(3, "[ab]{2}", "[0-9]+", "[é0]", "([ab]|[0-9]{3})", "[bk]?", "^", `\b`, "[^a]")
		re, err := Compile([]string{pattern}, Options{Syntax: Extended, IgnoreCase: random.IntN(2) == 0, Bytes: random.IntN(3) == 0})
		require.NoError(t, err)
		for range 20 {
			subject := []byte(pick(20, "a", "b", "B", "0", "1", " ", "é"))
			match, err := re.Find(t.Context(), subject, 0, false)
			require.NoError(t, err)
			skipper := re.Skipper(subject)
			if match != nil && re.stretch != nil {
				require.LessOrEqual(t, skipper.Next(0), match[0], "%q in %q", pattern, subject)
				skipped += skipper.Next(0)
			}
		}
	}
	require.Positive(t, skipped)
}

func TestDictionaryAgreesWithTheAutomaton(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(most int) string {
		text := make([]byte, 1+random.IntN(most))
		for i := range text {
			text[i] = "aabB -\xe9"[random.IntN(7)]
		}
		return string(text)
	}
	for range 300 {
		patterns, opts := make([]string, maxNeedles+1), Options{IgnoreCase: random.IntN(2) == 0, Word: random.IntN(2) == 0, Whole: random.IntN(4) == 0, Bytes: true}
		for i := range patterns {
			patterns[i] = text(3) + text(3)
		}
		re, err := Compile(patterns, opts)
		require.NoError(t, err)
		require.NotNil(t, re.texts)
		plain, err := Compile([]string{strings.Join(patterns, `\|`)}, opts)
		require.NoError(t, err)
		for range 20 {
			subject := text(3) + text(3)
			if !opts.Whole {
				subject += text(30)
			}
			want, _ := spans(t.Context(), plain, subject)
			got, err := spans(t.Context(), re, subject)
			require.NoError(t, err)
			require.Equal(t, want, got, "%q on %q", patterns, subject)
			matches, _ := re.Match(t.Context(), []byte(subject))
			require.Equal(t, want != nil, matches)
		}
	}
}

func TestAutomatonForgetsItsStates(t *testing.T) {
	re, err := Compile([]string{"a[ab]{20}$"}, Options{Syntax: Extended})
	require.NoError(t, err)
	random, subject := rand.New(rand.NewPCG(1, 2)), make([]byte, 10_000)
	for i := range subject {
		subject[i] = "ab"[random.IntN(2)]
	}
	re.anywhere.size = maxAutomatonBytes - 100_000
	for _, decisive := range []byte("ab") {
		subject[len(subject)-21] = decisive
		got, err := re.Match(t.Context(), subject)
		require.NoError(t, err)
		assert.Equal(t, decisive == 'a', got)
		assert.Less(t, re.anywhere.size, maxAutomatonBytes/2)
	}
}

func TestMatchesThatNearlyAllFailLateAreStillFound(t *testing.T) {
	re, err := Compile([]string{"a*b|ac"}, Options{Syntax: Extended})
	require.NoError(t, err)
	const length = 100_000
	got, err := spans(t.Context(), re, strings.Repeat("a", length)+"c ab")
	require.NoError(t, err)
	assert.Equal(t, [][2]int{{length - 1, length + 1}, {length + 2, length + 4}}, got)
}

func TestEachPatternNumbersItsOwnGroups(t *testing.T) {
	re, err := Compile([]string{`\(a\)\1`, `\(b\)\1`}, Options{})
	require.NoError(t, err)
	got, err := spans(t.Context(), re, "abb aa")
	require.NoError(t, err)
	assert.Equal(t, [][2]int{{1, 3}, {4, 6}}, got)
}

// FuzzEngines compares package regexp, behind the needles, with the backtracker alone.
func FuzzEngines(f *testing.F) {
	f.Add(`\(a*\|b\)\{1,2\}[^[:digit:]x-z]$`, "aab\xff", uint8(Basic))
	f.Add(`^(ab|K)+\b.?\w{,3}`, "abk cd", uint8(Extended)|8)
	f.Add(`(?i)(?<n>\d+?)(?=a)\Q.\E[\s\x41]`, "12a. ", uint8(Perl))
	f.Add(`(a)\1\<\t\x41`, "aa", uint8(Extended)|16)
	f.Fuzz(func(t *testing.T, pattern, subject string, flags uint8) {
		opts := Options{Syntax: Syntax(flags&7) % glob, Bytes: flags&32 != 0, IgnoreCase: flags&8 != 0, Sed: flags&16 != 0}
		re, err := Compile([]string{pattern}, opts)
		if err != nil {
			return
		}
		got, err := spans(t.Context(), re, subject)
		if errors.Is(err, errTooComplex) {
			return
		}
		matches, _ := re.Match(t.Context(), []byte(subject))
		require.Equal(t, got != nil, matches)
		if re.anywhere == nil || opts.perl() { // Perl's rules for an empty repeat are not package regexp's
			return
		}
		tree, err := syntax.Parse(re.expr(first), syntax.Perl)
		require.NoError(t, err)
		plain := &Regexp{charset: re.charset, names: make([]string, re.Groups()+1)}
		plain.tracker, err = newBacktracker(tree, opts)
		require.NoError(t, err)
		if want, err := spans(t.Context(), plain, subject); err == nil {
			require.Equal(t, want, got)
		}
	})
}

func TestReleaseGivesMemoryBack(t *testing.T) {
	budget := new(Budget)
	for range 3 {
		re, err := Compile([]string{`a{1000}b{1000}`}, Options{Syntax: Extended, Budget: budget})
		require.NoError(t, err)
		require.Positive(t, budget.total)
		re.Release()
	}
	assert.Zero(t, budget.total)
}

func TestGlob(t *testing.T) {
	for pattern, names := range map[string][2]string{ // one that matches, and one that does not
		"?":            {"é", "ab"},
		"a*[!b]":       {"a/\xff", "a/b"},
		"[[:upper:]]*": {"Émile", "émile"},
		`[]\-a]`:       {"-", "_"},
		"[a":           {"[a", "a"},
		`\*.[ch]`:      {"*.c", "a.c"},
	} {
		match, err := Glob(pattern, Options{})
		require.NoError(t, err)
		assert.True(t, match(names[0]), pattern)
		assert.False(t, match(names[1]), pattern)
	}
}
