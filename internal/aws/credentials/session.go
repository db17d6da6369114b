// Package credentials finds the caller's AWS credentials, region and endpoints,
// in the order of the AWS SDK for Go. One source is chosen from the environment
// and the shared files. If it fails, that is an error: no other is tried.
package credentials

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"sync"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/sharedfile"
	"github.com/awsiamauthenticator/aws-iam-authenticator/sigv4"
)

// Options adjust what the environment and the shared files say.
type Options struct {
	Profile string // beats credentials in the environment, unlike AWS_PROFILE
	Region  string

	// RoleARN, if set, is assumed with the credentials that are found. The
	// other fields of this group apply to that call alone.
	RoleARN            string
	ExternalID         string
	SessionName        string
	ForwardSessionName bool        // reuse the caller's session name, if it has one
	RoleHeader         http.Header // extra signed headers

	Cache   bool                                // keep temporary credentials on disk
	MFACode func(serial string) (string, error) // if nil, a role that needs MFA fails

	Transport http.RoundTripper // if nil, one is made when the first call needs it
	Logger    *slog.Logger      // nil means no logs
}

// A Session holds one identity and the settings for calling AWS as it. It is
// safe for concurrent use.
type Session struct {
	opts Options
	log  *slog.Logger

	configPath, credentialsPath string
	files                       *sharedfile.Files
	profileName                 string
	profile                     sharedfile.Section // nil if there is no such profile

	endpoints endpointSettings
	transport http.RoundTripper
	metadata  *metadata
	cache     *diskCache // nil without Options.Cache
	outermost *hop

	onInstance bool // the chain starts at instance metadata

	mu         sync.Mutex
	discovered string // the region, where none is configured
	assumed    bool   // discovered is only the default
}

// Load chooses the source of credentials. It reads the environment and the
// shared files, and uses no network.
func Load(opts Options) (*Session, error) {
	if opts.ForwardSessionName && opts.SessionName != "" {
		return nil, fmt.Errorf("cannot both forward the session name and set it to %q; choose one", opts.SessionName)
	}
	s := &Session{
		opts:            opts,
		log:             cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		configPath:      sharedFilePath("AWS_CONFIG_FILE", "config"),
		credentialsPath: sharedFilePath("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
	}
	var err error
	if s.files, err = sharedfile.Load(s.configPath, s.credentialsPath); err != nil {
		return nil, err
	}
	for _, note := range s.files.Notes {
		s.log.Debug(note)
	}
	for _, err := range s.files.Unreadable {
		s.log.Warn("going on without an AWS file, which may change who you are", "error", err)
	}
	named := cmp.Or(opts.Profile, env("AWS_PROFILE"))
	s.profileName = cmp.Or(named, env("AWS_DEFAULT_PROFILE"), "default")
	if s.profile = s.files.Profiles[s.profileName]; s.profile == nil && named != "" {
		return nil, s.missingProfile(named)
	}
	if err := s.loadEndpointSettings(); err != nil {
		return nil, err
	}
	if s.metadata, err = s.newMetadata(); err != nil {
		return nil, err
	}
	if opts.Cache {
		s.cache = newDiskCache(s.log)
	}
	if s.outermost, err = s.chooseSource(); err != nil {
		return nil, err
	}
	if opts.RoleARN != "" {
		s.outermost = s.assumeRole(s.outermost, role{
			arn: opts.RoleARN, externalID: opts.ExternalID, sessionName: opts.SessionName,
			forwardSessionName: opts.ForwardSessionName, header: opts.RoleHeader,
		})
	}
	return s, nil
}

// Credentials returns keys that have not expired. It renews them ahead of time.
func (s *Session) Credentials(ctx context.Context) (sigv4.Credentials, error) {
	g, err := s.outermost.get(ctx)
	return g.Credentials, err
}

// Source describes where the credentials come from, and each role assumed on
// the way.
func (s *Session) Source() string { return s.outermost.name }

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
	if value := env(variable); value != "" && !strings.EqualFold(value, "true") && !strings.EqualFold(value, "false") {
		return false, fmt.Errorf("%s is %q; set it to true or false", variable, value)
	}
	return strings.EqualFold(s.setting(variable, key), "true"), nil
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
