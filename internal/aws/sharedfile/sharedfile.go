// Package sharedfile reads AWS's shared config and credentials files. Where the
// Go SDK and the AWS CLI read a line differently it follows the SDK, and it
// also takes what only the CLI accepts.
package sharedfile

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/safefile"
)

// maxNotes keeps an error readable when a file is not an AWS file at all.
const maxNotes = 5

// Files is what the two files say together.
type Files struct {
	Profiles, SSOSessions, Services map[string]Section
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
	f := &Files{Profiles: map[string]Section{}, SSOSessions: map[string]Section{}, Services: map[string]Section{}}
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

func (f *Files) read(path string) (string, error) {
	data, err := safefile.Read(path)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		if !errors.Is(err, fs.ErrNotExist) {
			f.note("%v", err)
		}
		if _, unseen := os.Stat(path); unseen == nil {
			f.Unreadable = append(f.Unreadable, err)
		}
		return "", nil
	}
	text := string(data)
	if strings.Contains(text, "\x00") {
		return "", fmt.Errorf("%s is not UTF-8 text (is it UTF-16?); save it as UTF-8", path)
	}
	return text, err
}

func (f *Files) addConfig(path, text string) {
	bare := map[string]Section{}
	f.parse(path, text, func(header string, line int) Section {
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
			f.note("%s:%d: a profile's header in this file is [profile NAME], so %.80q is ignored", path, line, "["+header+"]")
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
}

func (f *Files) addCredentials(path, text string) {
	profiles := map[string]Section{}
	f.parse(path, text, func(header string, line int) Section {
		if strings.HasPrefix(header, "profile ") {
			f.note("%s:%d: a profile's header in this file is [NAME], so %.80q is ignored", path, line, "["+header+"]")
			return nil
		}
		return section(profiles, header)
	})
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

// parse reads INI text. At each header it asks open for the section to fill,
// which is nil for one to pass over.
func (f *Files) parse(path, text string, open func(header string, line int) Section) {
	var (
		current   Section
		inSection bool
		key       string          // the last key that is not nested
		keyIndent int             // and how far it is indented
		value     strings.Builder // and its value so far
		number    int
	)
	for line := range strings.Lines(strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")) {
		number++
		line = strings.TrimPrefix(line, "\uFEFF")
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		nested := key != "" && indent > keyIndent
		header, isHeader := cutHeader(line)
		name, rest, isProperty := cutProperty(line)
		if !nested || value.Len() > 0 && isProperty {
			name, rest, isProperty = cutProperty(cutComment(line))
		}
		switch {
		case isHeader:
			current, inSection, key = open(header, number), true, ""
		case line[0] == '[' && !nested:
			// What follows was not meant for the section above.
			f.note("%s:%d: this header is malformed, so its section is ignored", path, number)
			current, inSection, key = nil, true, ""
		case !inSection:
			f.note("%s:%d: this line is above the first header, so it is ignored", path, number)
		case current == nil:
		case isProperty && nested && value.Len() == 0:
			current[key+"."+name] = rest
		case isProperty:
			key, keyIndent = name, indent
			value.Reset()
			value.WriteString(rest)
			current[key] = rest
		case nested:
			if value.Len() > 0 {
				value.WriteByte('\n')
			}
			value.WriteString(line)
			current[key] = value.String()
		default:
			f.note("%s:%d: this line is not KEY = VALUE, so it is ignored", path, number)
		}
	}
}

// cutHeader returns what stands between the brackets of a section's header.
func cutHeader(line string) (header string, ok bool) {
	if line[0] != '[' {
		return "", false
	}
	for i := range len(line) {
		if line[i] == ']' {
			if rest := strings.TrimLeft(line[i+1:], " \t"); rest == "" || rest[0] == '#' || rest[0] == ';' {
				return strings.TrimSpace(line[1:i]), true
			}
		}
	}
	return "", false
}

func cutProperty(line string) (key, value string, ok bool) {
	i := strings.IndexAny(line, "=:")
	if i <= 0 {
		return "", "", false
	}
	return strings.ToLower(strings.TrimSpace(line[:i])), strings.TrimSpace(line[i+1:]), true
}

// cutComment drops a # or ; that follows white space, and all after it.
func cutComment(line string) string {
	for i := 1; i < len(line); i++ {
		if (line[i] == '#' || line[i] == ';') && (line[i-1] == ' ' || line[i-1] == '\t') {
			return line[:i]
		}
	}
	return line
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
