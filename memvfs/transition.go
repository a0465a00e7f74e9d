package memvfs

import (
	"iter"

	"github.com/vfsmirror/vfsmirror/internal/content"
)

// BlockSize is [content.BlockSize].
const BlockSize = content.BlockSize

// Types of package content.
type (
	Backing = content.Keeper
	Block   = content.Block
	Piece   = content.Piece
	Source  = content.Source
)

// Pieces is [content.Rope.Pieces].
func (c Content) Pieces(from, to int64) iter.Seq[Piece] { return c.rope().Pieces(from, to) }

// WithPiece is [content.Rope.WithPiece].
func (c Content) WithPiece(p Piece) Content { return Content(c.rope().WithPiece(p)) }
