//go:build e2e

package e2e

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

// buildCommand returns a command with the caller's Go caches, and nothing else
// of the caller's make or git.
func buildCommand(dir string, env []string, path string, args ...string) harness.Command {
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(
			[]string{"PATH", "HOME", "TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "GOPATH", "GOCACHE", "GOMODCACHE"},
			name)
	})
	env = slices.Concat(inherited, []string{"GOPROXY=off", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"},
		env)
	return harness.Command{Path: path, Args: args, Dir: dir, Env: env, Timeout: 15 * time.Minute}
}

// copyWorkTree returns a copy of the files that git does not ignore, as they
// are now, whether committed or not.
func copyWorkTree(t *testing.T) string {
	dir := t.TempDir()
	list := mustRun(t, harness.Command{
		Path: "git",
		Args: strings.Fields("ls-files -z --cached --others --exclude-standard"),
		Dir:  "../../..",
		Env:  os.Environ(),
	})
	for name := range strings.SplitSeq(strings.TrimSuffix(list, "\x00"), "\x00") {
		from, to := filepath.Join("../../..", name), filepath.Join(dir, name)
		info, err := os.Stat(from)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		must(t, err)
		must(t, os.MkdirAll(filepath.Dir(to), 0o755))
		must(t, os.WriteFile(to, []byte(readText(t, from)), info.Mode()))
	}
	return dir
}

// TestRelease builds for two platforms, one for each kind of archive. CI runs
// make release for all of them besides.
func TestRelease(t *testing.T) {
	const prefix, date = "aws-iam-authenticator_1.2.3_", "2030-01-02T03:04:05Z"
	const native, platforms = prefix + "linux_" + runtime.GOARCH, "PLATFORMS=linux/" + runtime.GOARCH + " windows/amd64"
	sh := func(t *testing.T, dir, script string, env ...string) string {
		t.Helper()
		return mustRun(t, buildCommand(dir, env, "sh", "-ec", script))
	}
	release := "make release '" + platforms + "'"

	origin := copyWorkTree(t)
	commit := strings.TrimSpace(sh(t, origin,
		"git init -q; git add -A; git -c user.name=test -c user.email=test@example.com commit -qm Release; "+
			"git tag v1.2.3; git rev-parse HEAD",
		"GIT_COMMITTER_DATE="+date))
	clone := func(t *testing.T) string {
		dir := filepath.Join(t.TempDir(), "a clone")
		sh(t, "", `git clone -q "file://$FROM" "$TO"`, "FROM="+origin, "TO="+dir)
		return dir
	}
	sh(t, origin, release)
	dist := filepath.Join(origin, "dist")
	sums := readText(t, filepath.Join(dist, "SHA256SUMS"))
	checked := sh(t, dist, "sha256sum --check --strict SHA256SUMS", "LC_ALL=C")
	archives := []string{native + ".tar.gz", prefix + "source.tar.gz", prefix + "windows_amd64.zip"}
	var wantChecked string
	for _, name := range archives {
		wantChecked += name + ": OK\n" + name + ".spdx.json: OK\n"
	}
	if checked != wantChecked {
		t.Fatalf("checking the sums prints\n%s", checked)
	}
	unpack := func(t *testing.T, name string) string {
		dir := t.TempDir()
		sh(t, dir, `tar -xzf "$ARCHIVE"`, "ARCHIVE="+filepath.Join(dist, name+".tar.gz"))
		return filepath.Join(dir, name)
	}
	wantSameRelease := func(t *testing.T, dir string) {
		if got := readText(t, filepath.Join(dir, "dist", "SHA256SUMS")); got != sums {
			t.Errorf("the first release has\n%s\nand this one\n%s", sums, got)
		}
	}
	wantWorking := func(t *testing.T, binary string) {
		aws, home := awstest.Start(t), t.TempDir()
		var got struct{ Version, Commit, Date string }
		version := mustRun(t, harness.Command{Path: binary, Args: []string{"version"}, Env: aws.Env(home), Dir: home})
		must(t, json.Unmarshal([]byte(version), &got))
		if got.Version != "1.2.3" || got.Commit != commit || got.Date != date {
			t.Errorf("the binary is stamped %+v", got)
		}
		role := aws.AddRole(awstest.Role{ARN: roleARN("Developer")})
		c := sharedCluster(t)
		c.serve(t, harness.ServerOptions{Path: binary, Config: loginConfig, Env: aws.Env(home)})
		kubeconfig := c.kubeconfig(t,
			"{exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, "+
				"command: aws-iam-authenticator, args: [token, -s, bob, -i, "+clusterID+", -r, '"+role.ARN+"']}}")
		env := aws.Env(home,
			append(aws.User("arn:aws:iam::111122223333:user/alice").Env(), "KUBECONFIG="+kubeconfig,
				"PATH="+filepath.Dir(binary))...)
		whoami := strings.Fields("auth whoami -o jsonpath={.status.userInfo.username}")
		user := mustRun(t, harness.Command{Path: "kubectl", Args: whoami, Env: env, Dir: home})
		if user != "developer:bob" {
			t.Errorf("it logs in as %s", user)
		}
	}
	install := func(t *testing.T, dir, settings string, env ...string) string {
		prefix := t.TempDir()
		sh(t, dir, `make install PREFIX="$TO" `+settings, append(env, "TO="+prefix)...)
		must(t, os.RemoveAll(dir))
		return filepath.Join(prefix, "bin", "aws-iam-authenticator")
	}

	t.Run("bills of materials", func(t *testing.T) {
		sys := strings.TrimSpace(sh(t, origin, "go list -m golang.org/x/sys"))
		for _, name := range archives {
			var bill struct {
				Packages []struct{ Name, VersionInfo string }
			}
			must(t, json.Unmarshal([]byte(readText(t, filepath.Join(dist, name+".spdx.json"))), &bill))
			var got []string
			for _, p := range bill.Packages {
				got = append(got, path.Base(p.Name)+" "+p.VersionInfo)
			}
			want := []string{"aws-iam-authenticator 1.2.3", "stdlib " + runtime.Version(), path.Base(sys)}
			if name == native+".tar.gz" {
				// A binary's bill lists the module only if the binary links it.
				report := sh(t, unpack(t, native), "go version -m aws-iam-authenticator")
				if !strings.Contains(report, "golang.org/x/sys") {
					want = want[:2]
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("the bill for %s lists %q, want %q", name, got, want)
			}
		}
	})

	t.Run("another builder gets the same bytes", func(t *testing.T) {
		dir := clone(t)
		sh(t, dir, "echo secret > key.pem; echo >> main.go; git config core.autocrlf true; umask 077; "+release,
			"TZ=Asia/Tokyo", "GOFLAGS=-tags=netgo")
		wantSameRelease(t, dir)
	})

	t.Run("from an archive", func(t *testing.T) {
		dir := unpack(t, native)
		wantWorking(t, filepath.Join(dir, "aws-iam-authenticator"))
		windows, err := zip.OpenReader(filepath.Join(dist, prefix+"windows_amd64.zip"))
		must(t, err)
		defer windows.Close()
		inZip, err := fs.Sub(windows, prefix+"windows_amd64")
		must(t, err)
		for _, name := range []string{"docs/install.md", "deploy/example.yaml"} {
			zipped, err := fs.ReadFile(inZip, name)
			want := readText(t, filepath.Join(origin, name))
			if err != nil || string(zipped) != want || readText(t, filepath.Join(dir, name)) != want {
				t.Errorf("an archive's %s differs from the commit's: %v", name, err)
			}
		}
		exe, err := fs.ReadFile(inZip, "aws-iam-authenticator.exe")
		if err != nil || !strings.HasPrefix(string(exe), "MZ") {
			t.Errorf("the zip holds no Windows program: %v", err)
		}
	})

	t.Run("from a clone", func(t *testing.T) { wantWorking(t, install(t, clone(t), "")) })

	t.Run("from the source archive", func(t *testing.T) {
		dir, modules := unpack(t, prefix+"source"), "GOMODCACHE="+t.TempDir()
		// An unrelated repository around it must not lend its version.
		sh(t, filepath.Dir(dir),
			"git init -q; git -c user.name=test -c user.email=test@example.com commit -qm Other "+
				"--allow-empty; git tag v9")
		sh(t, dir, release, modules)
		wantSameRelease(t, dir)

		// With an empty build cache too, nothing of an earlier build is reused.
		binary := install(t, dir, "", modules, "GOCACHE="+t.TempDir())
		if readText(t, binary) != readText(t, filepath.Join(unpack(t, native), "aws-iam-authenticator")) {
			t.Error("the binary differs from the released one")
		}
	})

	t.Run("FIPS", func(t *testing.T) {
		binary := install(t, clone(t), "FIPS=1")
		report := sh(t, "", `go version -m "$FILE"`, "FILE="+binary)
		if !strings.Contains(report, "GOFIPS140=v1.0.0") || !strings.Contains(report, "fips140=on") {
			t.Errorf("go version -m prints\n%s", report)
		}
		wantWorking(t, binary)
	})

	t.Run("bad settings lose nothing", func(t *testing.T) {
		for args, want := range map[string]string{
			"build FIPS=yes":                "write FIPS=1 or FIPS=0",
			"release VERSION=../1":          "may hold only letters",
			"release PLATFORMS=":            "at least one platform",
			"release PLATFORMS=linux":       "write a platform as OS/ARCH",
			"image ENGINE=":                 "none of docker, podman and buildah",
			"image ENGINE=true CA_BUNDLE=.": "no CA roots",
		} {
			result := harness.Run(t, buildCommand(origin, nil, "make", strings.Fields(args)...))
			if result.Code == 0 || !strings.Contains(result.Stderr, want) {
				t.Errorf("make %s: want %q, got %v", args, want, result)
			}
		}
		wantSameRelease(t, origin)
	})
}
