package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// stampFile exists only in a source archive. The Makefile reads the version, commit
// and date from it, since there is no git history to ask.
const stampFile = ".release"

// stageSource fills dir with a tree that builds without git or a network, and
// returns its files.
func (r release) stageSource(dir string) ([]file, error) {
	stage := r.stageCommit
	if _, err := os.Stat(stampFile); err == nil {
		stage = stageUnpacked
	}
	if err := stage(dir); err != nil {
		return nil, err
	}
	stamp := fmt.Appendf(nil, "VERSION ?= %s\nCOMMIT ?= %s\nDATE ?= %s\n", r.version, r.commit, r.date)
	if err := os.WriteFile(filepath.Join(dir, stampFile), stamp, 0o644); err != nil {
		return nil, err
	}
	return readTree(dir)
}

// stageCommit reads the commit, not the work tree, which may hold untracked secrets.
func (r release) stageCommit(dir string) error {
	tarball := filepath.Join(dir, "commit.tar")
	env := append(os.Environ(), "GOWORK=off")
	for _, args := range [][]string{
		{
			"git", "-c", "core.autocrlf=false", "-c", "core.attributesFile=" + os.DevNull, "-c", "tar.umask=022",
			"archive", "-o", tarball, r.commit,
		},
		{"tar", "-C", dir, "-xf", tarball},
		{"go", "-C", dir, "mod", "vendor"},
	} {
		if _, err := output("", env, args...); err != nil {
			return err
		}
	}
	return os.Remove(tarball)
}

// stageUnpacked copies the unpacked source archive that we run in, without the output of earlier builds.
func stageUnpacked(dir string) error {
	files, err := readTree(".")
	for _, f := range files {
		path := filepath.Join(dir, f.name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, f.data, f.mode()))
	}
	return err
}

// readTree returns the files under dir in lexical order.
func readTree(dir string) (files []file, err error) {
	tree := os.DirFS(dir)
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", ".tools", "bin", "dist"}, name):
			return fs.SkipDir
		case entry.IsDir():
			return nil
		case !entry.Type().IsRegular():
			return fmt.Errorf("%s is not a regular file, and archives hold nothing else", name)
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		data, err := fs.ReadFile(tree, name)
		files = append(files, file{name: name, data: data, executable: info.Mode()&0o100 != 0})
		return err
	})
	return files, err
}
