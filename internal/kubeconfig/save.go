package kubeconfig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/safefile"
)

// maxLinks bounds a chain of symbolic links, as Linux does.
const maxLinks = 40

// Save puts the entries into the files that Paths returns for explicit, and
// makes the context current. It returns the paths of the files that changed.
// Nothing is written unless every file can be read and edited.
func (a Access) Save(ctx context.Context, explicit string) (changed []string, err error) {
	paths := Paths(explicit)
	if len(paths) == 0 {
		return nil, errors.New("neither KUBECONFIG nor a home directory names a file; give --kubeconfig")
	}
	var listed []string            // each of paths, made absolute
	targets := map[string]string{} // the file that each of paths leads to
	for _, path := range paths {
		chain, err := followLinks(path)
		if err != nil {
			return nil, err
		}
		targets[path] = chain[len(chain)-1]
		listed = append(listed, chain[0])
	}
	unlock, err := lockAll(ctx, listed, slices.Collect(maps.Values(targets)))
	if err != nil {
		return nil, err
	}
	defer unlock()

	files, main, err := readFiles(paths)
	if err != nil {
		return nil, err
	}
	err = a.apply(files, main)
	if err != nil {
		return nil, err
	}
	// The main file goes last, so that current-context never names a context
	// that is only partly written.
	for _, f := range slices.Concat(files[:main], files[main+1:], files[main:main+1]) {
		if bytes.Equal(f.edited, f.data) {
			continue
		}
		err := safefile.Update(targets[f.path], f.edited, 0o600)
		if err != nil {
			return changed, err
		}
		changed = append(changed, f.path)
	}
	return changed, nil
}

// readFiles also returns the index of the file to which kubectl adds entries:
// the first that exists, or else the last.
func readFiles(paths []string) (files []*file, main int, err error) {
	main = len(paths) - 1
	for i, path := range paths {
		data, err := safefile.Read(path)
		if err == nil {
			main = min(main, i)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, 0, err
		}
		files = append(files, &file{path: path, data: data})
	}
	return files, main, nil
}

// followLinks returns path, each link that it leads through, and the file at
// the end, which need not exist. Each is absolute, with no link among its
// directories. Directories that are missing are made, as kubectl makes them.
func followLinks(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file; give another with --kubeconfig", path)
	}
	var chain []string
	for range maxLinks {
		dir, name := filepath.Split(path)
		dir, err := makeRealDir(dir)
		if err != nil {
			return nil, err
		}
		path = filepath.Join(dir, name)
		chain = append(chain, path)
		target, err := os.Readlink(path)
		if err != nil {
			return chain, nil // it is no link
		}
		path = target
		if !filepath.IsAbs(target) {
			path = joinUncleaned(dir, target)
		}
	}
	return nil, fmt.Errorf("%s is a loop of symbolic links", chain[0])
}

// makeRealDir makes dir if need be, and returns its absolute path without links.
func makeRealDir(dir string) (string, error) {
	if dir == "" || !filepath.IsAbs(dir) && !os.IsPathSeparator(dir[0]) {
		workDir, err := os.Getwd()
		if err != nil {
			return "", err
		}
		dir = joinUncleaned(workDir, dir)
	}
	err := os.MkdirAll(dir, 0o755)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// joinUncleaned is filepath.Join, except that it keeps each "..". After a link,
// that leads elsewhere than the text suggests.
func joinUncleaned(dir, path string) string { return dir + string(filepath.Separator) + path }
