package content

import "slices"

// uses is what a [Keeper] knows of a block. Block.mu guards it.
type uses struct {
	files   int32  // pieces of the tree's files, with or without a name, inside the roots or not
	rows    int32  // references in the store's rows
	born    uint64 // no file used it before this commit
	dropped uint64 // no file has used it since this commit, unless files says so
}

// Replace notes that a file's content goes from old to new in a commit, and that they differ only
// between two offsets. It fails, and changes nothing, if a block of new was deleted. The tree calls
// it under its lock.
func (k *Keeper) Replace(old, new *Rope, from, to int64, commit uint64) error {
	if k == nil || old.tree == new.tree && old.last.Block == new.last.Block {
		return nil
	}
	return k.replace(old, new, from, to, commit)
}

func (k *Keeper) replace(old, new *Rope, from, to int64, commit uint64) error {
	from, to = from-1, to+1 // what is left of a piece that was cut is a new piece
	for p := range new.Pieces(from, to) {
		if k.addFile(p.Block) {
			continue
		}
		for added := range new.Pieces(from, p.Off) {
			k.dropFile(added.Block, commit)
		}
		return ErrReleased
	}
	for p := range old.Pieces(from, to) {
		k.dropFile(p.Block, commit)
	}
	return nil
}

func (k *Keeper) addFile(b *Block) (ok bool) {
	if b.keeper != k {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.released {
		return false
	}
	if b.files == 0 && b.dropped == 0 {
		b.born = k.now.Load()
	}
	b.files++
	return true
}

func (k *Keeper) dropFile(b *Block, commit uint64) {
	if b.keeper != k {
		return
	}
	unused := b.dropFile(commit)
	if unused {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.garbage[b] = struct{}{}
	}
}

// dropFile reports whether the block is now stored for no file and no row.
func (b *Block) dropFile(commit uint64) (unused bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.files--
	b.dropped = max(b.dropped, commit)
	return b.id != 0 && b.files == 0 && b.rows == 0
}

// DropUnnamed notes that a file with no name has lost its last handle. That is no commit, so the
// pins on the latest one could no longer tell that the file used its blocks. They are given them now.
func (k *Keeper) DropUnnamed(r Rope) {
	if k == nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	now := k.now.Load()
	latest := slices.DeleteFunc(k.activePinsLocked(), func(p activePin) bool { return p.seen.from < now })
	for piece := range r.All() {
		b := piece.Block
		if b.keeper != k {
			continue
		}
		b.mu.Lock()
		for _, p := range latest {
			p.keepLocked(b)
		}
		b.mu.Unlock()
		unused := b.dropFile(now)
		if unused {
			k.garbage[b] = struct{}{}
		}
	}
}

// Committed notes that a commit has reached the sink and every subscriber's queue.
func (k *Keeper) Committed(commit uint64) {
	if k != nil {
		k.now.Store(commit)
	}
}

// Stored notes that a sealed block can be read back under id, so its bytes may leave memory. If
// that extent was there before, the block is its twin.
func (k *Keeper) Stored(b *Block, id uint64, twin bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !twin {
		k.blocks.Set(id, b)
	} else if !k.inherits(id) {
		k.twins[k.blockLocked(id, b.Size())]++
	}
	b.mu.Lock()
	b.id = id
	data, unused := b.data, b.files == 0
	b.mu.Unlock()
	if unused {
		k.garbage[b] = struct{}{}
	}
	k.cache.add(b, data)
}

func (k *Keeper) dropTwinLocked(original *Block) {
	k.twins[original]--
	if k.twins[original] == 0 {
		delete(k.twins, original)
	}
}

// AddRows notes that the store's rows have so many more references to a stored block, or fewer.
func (k *Keeper) AddRows(id uint64, count int32) {
	k.mu.Lock()
	defer k.mu.Unlock()
	b := k.blocks.Get(id)
	if b == nil { // a row that damage has brought back since the store was loaded
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.rows += count
	if b.rows == 0 && b.files == 0 {
		k.garbage[b] = struct{}{}
	}
}

// SetHeld says which blocks the store's snapshots and its push hold. It must precede the first Collect.
func (k *Keeper) SetHeld(held IDSet) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for id := range k.held.Without(held) {
		if b := k.blocks.Get(id); b != nil {
			k.garbage[b] = struct{}{}
		} else if !k.inherits(id) {
			k.unread = append(k.unread, id)
		}
	}
	k.held = held
}

// Files is the number of pieces of files that use the block.
func (b *Block) Files() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return int(b.files)
}

// InTree reports whether a file or a row of the tree uses the block that is stored under id.
func (k *Keeper) InTree(id uint64) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	b := k.blocks.Get(id)
	if b == nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.files > 0 || b.rows > 0 || k.twins[b] > 0
}
