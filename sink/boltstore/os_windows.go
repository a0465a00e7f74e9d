package boltstore

import (
	"io/fs"
	"os"
)

// initialMmapSize is 0 because bbolt grows the file to the size of its mapping here.
const initialMmapSize = 0

const noFollow = 0

func keepOwner(*os.File, fs.FileInfo) error { return nil }
