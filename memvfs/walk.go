package memvfs

// The walks here keep their own stacks, as a tree can be 2,000 levels deep and the browser's stack is small.

// walk visits the links beneath n, sorted and parents first. It makes them all the tree's own.
func (n *node) walk(visit func(*link)) {
	if n.dir == nil {
		return
	}
	stack := [][]*link{n.ownChildren()}
	for len(stack) > 0 {
		rest := &stack[len(stack)-1]
		if len(*rest) == 0 {
			stack = stack[:len(stack)-1]
			continue
		}
		l := (*rest)[0]
		*rest = (*rest)[1:]
		visit(l)
		if l.node.dir != nil {
			stack = append(stack, l.node.ownChildren())
		}
	}
}

func (n *node) ownChildren() []*link {
	n.dir.load()
	children := n.dir.list()
	for _, l := range children {
		n.own(l) // which takes its place in the list
	}
	return children
}

// eachEntry visits the entries beneath n to the given depth, sorted and parents first. A negative
// depth has no limit. It loads nothing.
func (n *node) eachEntry(depth int, visit func(path string, l *link)) {
	if n.dir == nil || depth == 0 {
		return
	}
	type level struct {
		rest   []*link
		prefix string // the template's links do not know it
	}
	stack := []level{{n.dir.peek().list(), n.dir.join("")}}
	for len(stack) > 0 {
		at := &stack[len(stack)-1]
		if len(at.rest) == 0 {
			stack = stack[:len(stack)-1]
			continue
		}
		l := at.rest[0]
		at.rest = at.rest[1:]
		path, dir := at.prefix+l.name, l.node.dir
		visit(path, l)
		if dir != nil && len(stack) != depth {
			stack = append(stack, level{dir.peek().list(), path + "/"})
		}
	}
}

// eachDir visits n, if it is a directory, and those beneath it that are loaded, parents first.
// visit may load the one that it is given.
func (n *node) eachDir(visit func(*node)) {
	if n.dir == nil {
		return
	}
	top, stack := n, []*node{n}
	for len(stack) > 0 {
		n, stack = stack[len(stack)-1], stack[:len(stack)-1]
		visit(n)
		if n.Links == 2 && n != top { // no subdirectories; the count of one that is moving may be behind
			continue
		}
		for _, l := range n.dir.children {
			if l.node.dir != nil {
				stack = append(stack, l.node)
			}
		}
	}
}

// count is the number of entries that eachEntry would visit, if the depth is 0, 1 or unlimited.
func (n *node) count(depth int) int {
	switch {
	case n.dir == nil || depth == 0:
		return 0
	case depth > 0:
		return len(n.dir.peek().children)
	default:
		return int(n.dir.beneath.entries)
	}
}
