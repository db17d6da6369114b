package credentials

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/ascii"
)

// env reads the first of some variables that is set. Stray white space, as a
// file with CRLF line ends leaves behind, is dropped.
func env(names ...string) string {
	for _, name := range names {
		if value := strings.TrimSpace(os.Getenv(name)); value != "" {
			return value
		}
	}
	return ""
}

// setting reads a variable, else a key of the profile.
func (s *Session) setting(variable, key string) string {
	return cmp.Or(env(variable), s.profile.Get(key))
}

// enabled reads a setting that is true or false. As in the SDK, other text is
// an error in the environment and false in a profile.
func (s *Session) enabled(variable, key string) (bool, error) {
	value := env(variable)
	if value != "" && !ascii.EqualFold(value, "true") && !ascii.EqualFold(value, "false") {
		return false, fmt.Errorf("%s is %q; set it to true or false", variable, value)
	}
	return ascii.EqualFold(s.setting(variable, key), "true"), nil
}

// sharedFilePath takes the variable as it stands if that file exists, as the
// SDK does, and otherwise expands ~ and $NAME in it, as the CLI does.
func sharedFilePath(variable, name string) string {
	path := env(variable)
	if path == "" {
		return inHome(".aws", name)
	}
	if !strings.ContainsAny(path, "~$") {
		return path
	}
	if _, err := os.Stat(path); err == nil {
		return path
	}
	path = os.ExpandEnv(path)
	if len(path) > 1 && path[0] == '~' && os.IsPathSeparator(path[1]) {
		return inHome(path[1:])
	}
	return path
}

// inHome gives a path in the home directory, or "" if there is none. Services
// often run without HOME, so the user database is asked too.
func inHome(elem ...string) string {
	home, err := os.UserHomeDir()
	if err != nil {
		u, err := user.Current()
		if err != nil || u.HomeDir == "" {
			return ""
		}
		home = u.HomeDir
	}
	return filepath.Join(home, filepath.Join(elem...))
}
