package memvfs

// Size is the number of bytes in the block. It is final once the block is sealed.
func (b *Block) Size() int32 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.size
}
