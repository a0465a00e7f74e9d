package schema

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// LostAndFound is the directory that takes what has lost its name or part of its content.
const LostAndFound = "/lost+found"

// NoParent is the Parent of the entries directly in LostAndFound, which itself is not listed.
const NoParent = math.MaxUint64

// maxProblems bounds the problems that belong to no path.
const maxProblems = 100

// Damage is one thing that is wrong with a store.
type Damage struct {
	Path     string // in the tree; empty if it concerns the store as a whole
	Problem  string
	Snapshot string // if the path is in a snapshot
}

func (d Damage) String() string {
	text := d.Problem
	if d.Path != "" {
		text = fmt.Sprintf("%q: %s", d.Path, text)
	}
	if d.Snapshot != "" {
		text = fmt.Sprintf("snapshot %q: %s", d.Snapshot, text)
	}
	return text
}

// Detail is err's message without the words that all damage shares.
func Detail(err error) string {
	_, detail, found := strings.Cut(err.Error(), sink.ErrDamaged.Error()+": ")
	if !found {
		return err.Error()
	}
	return detail
}

// A Survey is what is left of a store's tree.
type Survey struct {
	// Entries lists the roots and all beneath them, parents first. What has lost its name is under
	// LostAndFound. Content is read, and checked, on use.
	Entries []memvfs.Entry
	// Incomplete holds the inodes that have holes where their content should be.
	Incomplete map[uint64]bool
	Roots      []string
	LastIno    uint64 // no inode that the store has held has a higher number
	Notes      map[string][]byte
	Snapshots  []SurveyedSnapshot // oldest first
	Damage     []Damage
}

// A SurveyedSnapshot is a snapshot that is read on demand.
type SurveyedSnapshot struct {
	Snapshot
	// Entries lists what is left of it, and tells lost of the rest. An empty path says that any
	// entry may be missing or of another time.
	Entries func(lost func(path string, err error)) ([]memvfs.Entry, error)
	// Pieces returns the content that it holds and later ones may not. That costs what changed.
	Pieces func() ([]content.Piece, error)
}

// Survey is Load for a store that may be damaged: it reads all that it can and lists the rest.
func (s *Store) Survey() (*Survey, error) {
	v := &surveyor{
		Survey:   Survey{Incomplete: make(map[uint64]bool)},
		inodes:   make(map[uint64]memvfs.Inode),
		children: make(map[uint64][]child),
		placed:   make(map[uint64]bool),
	}
	// Each block is read once, so there is nothing to cache.
	if err := s.load(memvfs.NewBuilder(&memvfs.Options{Cache: memvfs.NewCache(0)}), v); err != nil {
		return nil, err
	}
	var err error
	v.Notes, err = s.Notes("")
	if err != nil {
		_ = v.damage(err)
	}
	if catalogErr := s.readCatalog(); catalogErr != nil && err == nil {
		_ = v.damage(catalogErr)
	}
	for _, row := range s.catalog.sorted() {
		v.Snapshots = append(v.Snapshots, SurveyedSnapshot{
			Snapshot: row.Snapshot,
			Entries:  func(lost func(string, error)) ([]memvfs.Entry, error) { return s.listSnapshot(row, lost) },
			Pieces:   func() ([]content.Piece, error) { return s.surveyedPieces(row) },
		})
	}
	for _, section := range []section{unsentRows, chunkRows} {
		if _, err := s.readSection(section); err != nil && len(v.Damage) == 0 {
			_ = v.damage(err)
		}
	}
	if !s.header.open && len(v.Damage) == 0 {
		if orphans, err := s.orphans(); err != nil {
			_ = v.damage(err)
		} else if len(orphans) > 0 {
			v.report("", fmt.Sprintf("%d extents belong to nothing", len(orphans)))
		}
	}
	v.forgetDetached()
	roots := s.header.roots
	v.LastIno = max(v.LastIno+1, s.header.nextIno) - 1
	if len(roots) == 0 { // the header is lost, or the store is new
		roots = map[string]uint64{"/": 1}
	}
	v.Roots = slices.Sorted(maps.Keys(roots))
	for _, root := range v.Roots {
		v.place(root, 0, roots[root])
	}
	v.placeOrphans()
	if v.rowsLost && s.template != nil { // the template's version of a file would pass for the session's
		v.Quarantine()
	}
	return &v.Survey, nil
}

// surveyedPieces adds, for the newest snapshot, what only the journal has taken out of the tree.
func (s *Store) surveyedPieces(row *snapshot) ([]content.Piece, error) {
	held, err := s.heldPieces(row)
	if err != nil || row != s.catalog.newest() || !s.pending.ChangesTree() {
		return held, err
	}
	rows, err := s.readSection(treeRows)
	if err != nil {
		return nil, err
	}
	inRows, err := s.piecesOf(rows)
	return append(held, inRows...), err
}

// Quarantine moves every entry under LostAndFound, for when any of them may be out of date.
func (s *Survey) Quarantine() {
	moved := make(map[uint64]string) // the new paths, by inode
	for i := range s.Entries {
		e := &s.Entries[i]
		if slices.Contains(s.Roots, e.Path) {
			continue
		}
		dir, name := moved[e.Parent], path.Base(e.Path)
		if dir == "" { // two roots may have the same name in them
			dir, name, e.Parent = LostAndFound, numbered("", i, name), NoParent
		}
		e.Path = dir + "/" + name
		moved[e.Ino] = e.Path
	}
}

// LostName is the name for the snapshot with this number, from 1, if it may be out of date.
func LostName(number int, name string) string {
	return strings.ToValidUTF8(numbered(LostAndFound[1:]+"-", number, name), "")
}

func numbered(prefix string, number int, name string) string {
	name = prefix + strconv.Itoa(number) + "-" + name
	return name[:min(len(name), memvfs.MaxNameLen)]
}

// surveyor is the target that takes whatever there is.
type surveyor struct {
	Survey
	inodes   map[uint64]memvfs.Inode
	children map[uint64][]child
	placed   map[uint64]bool
	rowsLost bool
}

func (v *surveyor) damage(err error) error {
	v.rowsLost = v.rowsLost || errors.Is(err, errRowsLost)
	if len(v.Damage) < maxProblems {
		v.report("", Detail(err))
	}
	return nil
}

func (v *surveyor) report(path, problem string) {
	v.Damage = append(v.Damage, Damage{Path: path, Problem: problem})
}

func (v *surveyor) inode(row *inodeRow) error {
	v.inodes[row.Ino], v.LastIno = row.Inode, max(v.LastIno, row.Ino)
	if row.Content.Allocated() != row.allocated {
		v.Incomplete[row.Ino] = true
	}
	return nil
}

func (v *surveyor) entry(name sink.Name, ino uint64) error {
	v.children[name.Parent] = append(v.children[name.Parent], child{name.Name, ino})
	v.LastIno = max(v.LastIno, ino, name.Parent)
	return nil
}

func (v *surveyor) inherit(template *Template) error {
	l := loader{keeper: template.keeper, target: v, replay: newReplay()}
	for _, r := range slices.Concat(template.under([]byte{inodePrefix}), template.under([]byte{entryPrefix})) {
		if err := l.row(r); err != nil {
			return err
		}
	}
	return l.finish()
}

func (v *surveyor) drop(ino uint64) { delete(v.inodes, ino) }

// detach relies on the template's entries being in order, and on no others having been added yet.
func (v *surveyor) detach(name sink.Name) {
	children := v.children[name.Parent]
	i, found := slices.BinarySearchFunc(children, name.Name, func(c child, name string) int { return cmp.Compare(c.name, name) })
	if found {
		children[i].ino = 0
	}
}

func (v *surveyor) forgetDetached() {
	for dir, children := range v.children {
		v.children[dir] = slices.DeleteFunc(children, func(c child) bool { return c.ino == 0 })
		if len(v.children[dir]) == 0 {
			delete(v.children, dir)
		}
	}
}

func (v *surveyor) place(path string, parent, ino uint64) {
	inode, found := v.inodes[ino]
	switch {
	case !found && (parent == 0 || len(v.children[ino]) > 0):
		if len(v.inodes)+len(v.Damage) > 0 { // a store that was never written has no root yet
			v.report(path, "its mode and times are lost")
		}
		inode = memvfs.Inode{Ino: ino, Mode: fs.ModeDir | 0o755, Links: 2}
	case !found:
		v.report(path, "it is lost")
		return
	}
	if inode.Mode.IsDir() && v.placed[ino] || len(path) > memvfs.MaxPathLen {
		v.report(path, "it is a second name for a directory, or too long a path")
		return
	}
	v.placed[ino] = true
	v.Entries = append(v.Entries, memvfs.Entry{Path: path, Parent: parent, Inode: inode})
	if !inode.Mode.IsDir() {
		return
	}
	if path == "/" {
		path = ""
	}
	slices.SortFunc(v.children[ino], func(a, b child) int { return cmp.Compare(a.name, b.name) })
	for _, c := range v.children[ino] {
		v.place(path+"/"+c.name, ino, c.ino)
	}
}

// placeOrphans starts with the tops of the subtrees that were cut off.
func (v *surveyor) placeOrphans() {
	all := slices.AppendSeq(slices.Collect(maps.Keys(v.inodes)), maps.Keys(v.children))
	slices.Sort(all)
	hasName := make(map[uint64]bool)
	for _, children := range v.children {
		for _, c := range children {
			hasName[c.ino] = true
		}
	}
	for _, named := range []bool{false, true} {
		for _, ino := range slices.Compact(slices.Clone(all)) {
			if !v.placed[ino] && hasName[ino] == named {
				path := LostAndFound + "/" + strconv.FormatUint(ino, 10)
				v.report(path, fmt.Sprintf("inode %d has lost its name", ino))
				v.place(path, NoParent, ino)
			}
		}
	}
}
