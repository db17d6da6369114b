package certs

import "io/fs"

func owner(fs.FileInfo) (uid uint32, known bool) { return 0, false }
