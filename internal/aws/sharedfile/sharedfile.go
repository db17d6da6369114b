// Package sharedfile reads AWS's shared config and credentials files. Where the
// Go SDK and the AWS CLI read a line differently it follows the SDK, and it
// also takes what only the CLI accepts.
package sharedfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/safefile"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/text"
)

// maxNotes keeps an error readable when a file is not an AWS file at all.
const maxNotes = 5

// Files is what the two files say together.
type Files struct {
	Profiles, SSOSessions, Services map[string]Section
	// KeysFile names, for each profile that has keys, the file that they are in.
	KeysFile map[string]string
	// Notes name the first few things that were passed over, and may explain a
	// missing profile. They quote no line but a header, as others hold secrets.
	Notes []string
	// Unreadable holds the errors of files that are there, but count as empty.
	Unreadable []error
}

// A Section maps lower-case keys to their values, quotes and all. A property
// nested under "sts =" has a key such as "sts.endpoint_url".
type Section map[string]string

// Get returns a key's value without its outer quotes, or "".
func (s Section) Get(key string) string { return unquote(s[key]) }

// Load reads both files. One that is missing or cannot be opened counts as
// empty, since a home directory is often out of reach in a container.
func Load(configPath, credentialsPath string) (*Files, error) {
	f := newFiles()
	config, err := f.read(configPath)
	if err != nil {
		return nil, err
	}
	f.addConfig(configPath, config)
	credentials, err := f.read(credentialsPath)
	if err != nil {
		return nil, err
	}
	f.addCredentials(credentialsPath, credentials)
	return f, nil
}

func newFiles() *Files {
	return &Files{
		Profiles:    map[string]Section{},
		SSOSessions: map[string]Section{},
		Services:    map[string]Section{},
		KeysFile:    map[string]string{},
	}
}

func (f *Files) read(path string) (string, error) {
	data, err := safefile.Read(path)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		if !errors.Is(err, fs.ErrNotExist) {
			f.note("%v", err)
		}
		if _, statErr := os.Stat(path); statErr == nil {
			f.Unreadable = append(f.Unreadable, err)
		}
		return "", nil
	}
	if err != nil {
		return "", err
	}
	// A file that is damaged does not count as empty, which would change who we are.
	data, err = text.Decode(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", path)
	}
	return string(data), nil
}

func (f *Files) addConfig(path, contents string) {
	bare := map[string]Section{}
	f.parse(path, contents, func(header string, line int) Section {
		kind, name := header, ""
		if i := strings.IndexAny(header, " \t"); i >= 0 {
			kind, name = header[:i], strings.TrimSpace(header[i:])
		}
		switch {
		case header == "default":
			return section(bare, header)
		case kind == "profile" && name != "":
			return section(f.Profiles, name)
		case kind == "sso-session" && name != "":
			return section(f.SSOSessions, name)
		case kind == "services" && name != "":
			return section(f.Services, name)
		case kind == "profile", kind == "sso-session", kind == "services":
			f.note("%s:%d: this header needs a name, so its section is ignored", path, line)
		case header != "plugins" && header != "preview": // the CLI's own
			f.note("%s:%d: a profile's header in this file is [profile NAME], so %.80q is ignored",
				path, line, "["+header+"]")
		}
		return nil
	})
	// [profile default] replaces [default]. The SDK keeps the quotes of
	// [profile "a b"] in the name and the CLI drops them: both names work.
	if _, prefixed := f.Profiles["default"]; !prefixed {
		maps.Copy(f.Profiles, bare)
	}
	for _, sections := range []map[string]Section{f.Profiles, f.SSOSessions, f.Services} {
		for name, s := range sections {
			if plain := unquote(name); plain != "" && sections[plain] == nil && unquote(plain) == plain {
				sections[plain] = maps.Clone(s)
			}
		}
	}
	f.recordKeys(path, f.Profiles)
}

func (f *Files) recordKeys(path string, profiles map[string]Section) {
	for name, profile := range profiles {
		if profile.Get("aws_access_key_id") != "" {
			f.KeysFile[name] = path
		}
	}
}

func (f *Files) addCredentials(path, contents string) {
	profiles := map[string]Section{}
	f.parse(path, contents, func(header string, line int) Section {
		if strings.HasPrefix(header, "profile ") {
			f.note("%s:%d: a profile's header in this file is [NAME], so %.80q is ignored",
				path, line, "["+header+"]")
			return nil
		}
		return section(profiles, header)
	})
	f.recordKeys(path, profiles)
	for name, overrides := range profiles {
		if f.Profiles[name] != nil {
			// The SDK leaves these two out when it merges.
			delete(overrides, "endpoint_url")
			delete(overrides, "services")
		}
		profile := section(f.Profiles, name)
		if overrides["aws_access_key_id"] != "" || overrides["aws_secret_access_key"] != "" {
			// A pair never has a half from each file.
			delete(profile, "aws_access_key_id")
			delete(profile, "aws_secret_access_key")
		}
		maps.Copy(profile, overrides)
	}
}

func unquote(s string) string {
	if len(s) >= 2 && (s[0] == '"' || s[0] == '\'') && s[len(s)-1] == s[0] {
		return s[1 : len(s)-1]
	}
	return s
}

// section finds or adds a section, so that repeated ones merge.
func section(sections map[string]Section, name string) Section {
	if sections[name] == nil {
		sections[name] = Section{}
	}
	return sections[name]
}

func (f *Files) note(format string, args ...any) {
	if len(f.Notes) < maxNotes {
		f.Notes = append(f.Notes, fmt.Sprintf(format, args...))
	}
}
