// Command release fills dist with the archives of one commit, their bills of
// materials and their checksums, for make release.
//
// It makes the source archive first and builds every binary from that, with its
// own Makefile, so that what an auditor reads is what was compiled. The bytes
// depend only on the commit, the version and the Go toolchain.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const program = "aws-iam-authenticator"

type release struct {
	version, commit, date string
	fipsModule            string // empty for none
}

func main() {
	var r release
	flag.StringVar(&r.version, "version", "", "the version, without a leading v")
	flag.StringVar(&r.commit, "commit", "", "the commit to release")
	flag.StringVar(&r.date, "date", "", "the time of the commit, in RFC 3339")
	flag.StringVar(&r.fipsModule, "fips", "", "the version of Go's FIPS 140 module, if any")
	flag.Parse()
	if err := r.make(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func (r release) make(platforms []string) error {
	// The version goes into file names and a Makefile.
	const allowed = "abcdefghijklmnopqrstuvwxyz0123456789.+_-"
	if r.version == "" || strings.Trim(strings.ToLower(r.version), allowed) != "" {
		return fmt.Errorf("the version %q may hold only letters, digits and .+_-; give another with VERSION=",
			r.version)
	}
	if r.commit == "" {
		return errors.New("there is no commit to release; run this in a git clone or an unpacked source archive")
	}
	if len(platforms) == 0 {
		return errors.New("name at least one platform, as in PLATFORMS=linux/amd64")
	}
	modified, err := time.Parse(time.RFC3339, r.date)
	if err != nil {
		return fmt.Errorf("reading the commit's date: %w", err)
	}
	dir, err := os.MkdirTemp("", "release")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	source, err := r.stageSource(dir)
	if err != nil {
		return fmt.Errorf("gathering the source: %w", err)
	}

	files, err := r.assemble(dir, source, platforms, modified)
	if err != nil {
		return err
	}
	return publish(files)
}

// assemble returns an archive for each platform and one of the source, which is
// staged in dir. Each archive is followed by its bill of materials.
func (r release) assemble(dir string, source []file, platforms []string, modified time.Time) ([]file, error) {
	prefix := program + "_" + r.version + "_"
	var files []file
	add := func(folder, extension string, contents []file, m materials) error {
		pack := packTarGz
		if extension == ".zip" {
			pack = packZip
		}
		packed, err := pack(folder, contents, modified)
		if err != nil {
			return err
		}
		archive := file{name: folder + extension, data: packed}
		bill, err := r.billOfMaterials(archive, m, modified)
		files = append(files, archive, bill)
		return err
	}

	manual := slices.DeleteFunc(slices.Clone(source), func(f file) bool {
		top, _, _ := strings.Cut(f.name, "/")
		return !slices.Contains([]string{"README.md", "docs", "deploy"}, top)
	})
	var built materials
	for _, platform := range platforms {
		fmt.Fprintln(os.Stderr, "building", platform)
		binary, err := r.build(dir, platform)
		if err != nil {
			return nil, fmt.Errorf("building %s: %w", platform, err)
		}
		built, err = binaryMaterials(binary.data)
		if err != nil {
			return nil, fmt.Errorf("reading the build information for %s: %w", platform, err)
		}
		folder := prefix + strings.ReplaceAll(platform, "/", "_")
		if r.fipsModule != "" {
			folder += "_fips"
		}
		extension := ".tar.gz"
		if strings.HasPrefix(platform, "windows/") {
			extension = ".zip"
		}
		if err := add(folder, extension, append([]file{binary}, manual...), built); err != nil {
			return nil, err
		}
	}
	if err := add(prefix+"source", ".tar.gz", source, sourceMaterials(source, built)); err != nil {
		return nil, err
	}
	return files, nil
}

// build compiles the source in dir for a platform such as linux/amd64.
func (r release) build(dir, platform string) (file, error) {
	goos, goarch, ok := strings.Cut(platform, "/")
	if !ok || goos == "" || goarch == "" {
		return file{}, errors.New("write a platform as OS/ARCH")
	}
	binary := file{name: program, executable: true}
	if goos == "windows" {
		binary.name += ".exe"
	}
	args := []string{"make", "--silent", "build", "FIPS=0"}
	if r.fipsModule != "" {
		args = []string{"make", "--silent", "build", "FIPS=1", "FIPS_MODULE=" + r.fipsModule}
	}
	// Whatever the builder has set, in the environment or with go env -w, must
	// not reach the binary.
	toolchain, err := output("", nil, "go", "env", "GOROOT", "GOCACHE", "GOMODCACHE")
	if err != nil {
		return file{}, err
	}
	paths := strings.Split(string(toolchain), "\n")
	env := []string{
		"PATH=" + filepath.Join(paths[0], "bin") + string(filepath.ListSeparator) + os.Getenv("PATH"),
		"GOCACHE=" + paths[1], "GOMODCACHE=" + paths[2], "TMPDIR=" + os.TempDir(),
		"GOENV=off", "GOWORK=off", "GOPROXY=off", "GOTOOLCHAIN=local", "GOOS=" + goos, "GOARCH=" + goarch,
	}
	if _, err := output(dir, env, args...); err != nil {
		return file{}, err
	}
	binary.data, err = os.ReadFile(filepath.Join(dir, "bin", binary.name))
	return binary, err
}

// publish replaces dist, so that it never mixes two releases.
func publish(files []file) error {
	if err := errors.Join(os.RemoveAll("dist"), os.Mkdir("dist", 0o755)); err != nil {
		return err
	}
	var sums bytes.Buffer
	slices.SortFunc(files, func(a, b file) int { return strings.Compare(a.name, b.name) })
	for _, f := range files {
		if err := os.WriteFile(filepath.Join("dist", f.name), f.data, 0o644); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(f.data), f.name)
	}
	fmt.Print(&sums)
	return os.WriteFile(filepath.Join("dist", "SHA256SUMS"), sums.Bytes(), 0o644)
}

// output runs a command, in our own environment if env is nil.
func output(dir string, env []string, args ...string) ([]byte, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	cmd.Env = env
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", strings.Join(args, " "), err)
	}
	return out, nil
}
