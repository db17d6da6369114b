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
	"sync"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/sharedfile"
	"github.com/awsiamauthenticator/aws-iam-authenticator/sigv4"
)

// Options adjust what the environment and the shared files say.
type Options struct {
	Profile string // beats credentials in the environment, unlike AWS_PROFILE
	Region  string
	// DefaultRegion takes the place of us-east-1 where no region can be found.
	DefaultRegion string

	// Given, if set, is the source of credentials, and no other is looked for.
	// The disk cache is then off. With a region, the shared files are not read.
	Given func(context.Context) (sigv4.Credentials, error)

	// RoleARN, if set, is assumed with the credentials that are found. The
	// other fields of this group apply to that call alone.
	RoleARN            string
	ExternalID         string
	SessionName        string
	ForwardSessionName bool        // reuse the caller's session name, if it has one
	RoleHeader         http.Header // extra signed headers

	Cache   bool                                // keep temporary credentials on disk
	MFACode func(serial string) (string, error) // if nil, a role that needs MFA fails

	// ForCommand is set where the session lasts for one command, or one token.
	// Errors then quote STS's own words, and calls share connections. The server
	// must leave it unset: STS's words may not reach its log.
	ForCommand bool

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
	profile                     profile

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
		opts:      opts,
		log:       cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		files:     &sharedfile.Files{},
		transport: opts.Transport,
	}
	if opts.Given == nil || opts.explicitRegion() == "" {
		err := s.readSharedFiles()
		if err != nil {
			return nil, err
		}
	}
	var err error
	s.endpoints, err = s.readEndpointSettings()
	if err != nil {
		return nil, err
	}
	if s.transport == nil {
		s.transport = &lazyTransport{caBundle: s.setting("AWS_CA_BUNDLE", "ca_bundle"), keepAlive: opts.ForCommand}
	}
	s.metadata, err = s.newMetadata()
	if err != nil {
		return nil, err
	}
	if opts.Cache && opts.Given == nil {
		s.cache = newDiskCache(s.log)
	}
	s.outermost, err = s.chooseSource()
	if err != nil {
		return nil, err
	}
	if opts.RoleARN != "" {
		s.outermost = s.assumeRole(s.outermost, role{
			arn:                opts.RoleARN,
			externalID:         opts.ExternalID,
			sessionName:        opts.SessionName,
			forwardSessionName: opts.ForwardSessionName,
			header:             opts.RoleHeader,
		})
	}
	return s, nil
}

// readSharedFiles reads both files, and finds the profile in them.
func (s *Session) readSharedFiles() error {
	s.configPath = sharedFilePath("AWS_CONFIG_FILE", "config")
	s.credentialsPath = sharedFilePath("AWS_SHARED_CREDENTIALS_FILE", "credentials")
	files, err := sharedfile.Load(s.configPath, s.credentialsPath)
	if err != nil {
		return err
	}
	s.files = files
	for _, note := range files.Notes {
		s.log.Debug(note)
	}
	for _, err := range files.Unreadable {
		s.log.Warn("going on without an AWS file, which may change who you are", "error", err)
	}
	named := cmp.Or(s.opts.Profile, env("AWS_PROFILE"))
	s.profile = s.profileNamed(cmp.Or(named, env("AWS_DEFAULT_PROFILE"), "default"))
	if s.profile.Section == nil && named != "" {
		return s.missingProfile(named)
	}
	return nil
}

// Credentials returns keys that have not expired. It renews them ahead of time.
func (s *Session) Credentials(ctx context.Context) (sigv4.Credentials, error) {
	g, err := s.outermost.get(ctx)
	return g.Credentials, err
}

// Source describes where the credentials come from, and each role assumed on
// the way.
func (s *Session) Source() string { return s.outermost.name }
