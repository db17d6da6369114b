package safefile

import (
	"io/fs"
	"os"
)

// copyOwner does nothing: a new file takes its permissions from its directory.
func copyOwner(*os.File, fs.FileInfo) {}
