package posixre

import (
	"context"
	"slices"
	"strings"
)

// A dictionary finds any of many texts, in the way of Aho and Corasick. It is made in far less
// time than package regexp takes to parse them.
type dictionary struct {
	charset
	nodes       []prefix // the shorter first; the empty one is 0
	last        []byte   // by node
	fold        [256]byte
	firsts      [256]int32 // the children of node 0, which most bytes of a subject ask for
	word, whole bool       // see Options
	empty       bool       // one of the texts, which only whole allows
	steps       int        // since the context was last asked
}

// A prefix is the start of some of the texts.
type prefix struct {
	length          int32
	children, after int32 // the nodes from children up to after
	fallback        int32 // its longest suffix that is a prefix too
	text            int32 // its longest suffix that is a whole text, which may be itself; 0 if none is
}

// prefixBytes is what a node takes, with its share of making the dictionary.
const prefixBytes = 32

// AreTexts reports whether each pattern stands for itself.
func AreTexts(patterns []string, syntax Syntax) bool {
	return syntax == Fixed || !slices.ContainsFunc(patterns, func(pattern string) bool {
		return strings.ContainsAny(pattern, `\.[*^$+?(){|`)
	})
}

func suitsDictionary(patterns []string, opts Options) bool {
	if len(patterns) <= maxNeedles || !AreTexts(patterns, opts.Syntax) {
		return false
	}
	if opts.perl() && !opts.Whole && !opts.AnyMatch { // a dictionary finds the longest text, not the first
		return false
	}
	foldsBeyondASCII := opts.IgnoreCase && !opts.Bytes
	return !slices.ContainsFunc(patterns, func(pattern string) bool {
		return pattern == "" && !opts.Whole || foldsBeyondASCII && !isASCII(pattern)
	})
}

func newDictionary(patterns []string, opts Options) *dictionary {
	d := &dictionary{charset: opts.characters(), nodes: []prefix{{}}, last: []byte{0}, word: opts.Word, whole: opts.Whole}
	texts := slices.Clone(patterns)
	for b := range d.fold {
		d.fold[b] = byte(b)
		if opts.IgnoreCase {
			d.fold[b] = Upper(byte(b))
		}
	}
	for i := 0; opts.IgnoreCase && i < len(texts); i++ {
		text := []byte(texts[i])
		for at, b := range text {
			text[at] = d.fold[b]
		}
		texts[i] = string(text)
	}
	slices.Sort(texts)
	texts = slices.Compact(texts)
	if texts[0] == "" {
		d.empty, texts = true, texts[1:]
	}

	spans := [][2]int32{{0, int32(len(texts))}} // by node, the texts that go on after it
	for parent := int32(0); int(parent) < len(d.nodes); parent++ {
		from, to, length := spans[parent][0], spans[parent][1], d.nodes[parent].length
		d.nodes[parent].children = int32(len(d.nodes))
		for from < to {
			b, number, child := texts[from][length], int32(len(d.nodes)), prefix{length: length + 1}
			if parent == 0 {
				d.firsts[b] = number
			} else {
				child.fallback = d.step(d.nodes[parent].fallback, b)
			}
			child.text = d.nodes[child.fallback].text
			if len(texts[from]) == int(child.length) {
				child.text = number
				from++
			}
			start := from
			for from < to && texts[from][length] == b {
				from++
			}
			d.nodes, d.last, spans = append(d.nodes, child), append(d.last, b), append(spans, [2]int32{start, from})
		}
		d.nodes[parent].after = int32(len(d.nodes))
	}
	return d
}

// step returns the longest prefix that a node and one more byte end with.
func (d *dictionary) step(node int32, b byte) int32 {
	for ; node != 0; node = d.nodes[node].fallback {
		children := d.nodes[node].children
		for i, last := range d.last[children:d.nodes[node].after] {
			if last == b {
				return children + int32(i)
			}
		}
	}
	return d.firsts[b]
}

// has reports whether all of subject is one of the texts.
func (d *dictionary) has(subject []byte) bool {
	node := int32(0)
	for i, b := range subject {
		node = d.step(node, d.fold[b])
		if int(d.nodes[node].length) != i+1 {
			return false
		}
	}
	return d.nodes[node].text == node && (node != 0 || d.empty)
}

// find returns the longest of the first matches at or after an offset or, with anyOne, the first that
// it sees. If there is none, end is -1.
func (d *dictionary) find(ctx context.Context, subject []byte, from int, anyOne bool) (start, end int, err error) {
	if d.whole {
		if from == 0 && d.has(subject) {
			return 0, len(subject), nil
		}
		return 0, -1, nil
	}
	start, end = len(subject), -1
	steps := d.steps
	for i, node := from, int32(0); i < len(subject); {
		if node == 0 {
			for i < len(subject)-1 && d.firsts[d.fold[subject[i]]] == 0 {
				i++
			}
		}
		node = d.step(node, d.fold[subject[i]])
		i++
		steps++
		if steps > longSubject {
			steps, err = 0, ctx.Err()
			if err != nil {
				return 0, -1, err
			}
		}
		if end >= 0 && i-int(d.nodes[node].length) > start {
			break
		}
		for text := d.nodes[node].text; text != 0 && (!d.word || !d.wordAt(subject, i)); text = d.nodes[d.nodes[text].fallback].text {
			at := i - int(d.nodes[text].length)
			if at <= start && (!d.word || !d.wordBefore(subject, at)) {
				start, end = at, i
				if anyOne {
					return start, end, nil
				}
				break
			}
			steps++
		}
	}
	d.steps = steps
	return start, end, nil
}
