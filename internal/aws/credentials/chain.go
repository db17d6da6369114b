package credentials

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/sharedfile"
	"github.com/awsiamauthenticator/aws-iam-authenticator/sigv4"
)

// maxChain is far more profiles than anyone chains.
const maxChain = 32

// A profile is a section of the shared files, with its name.
type profile struct {
	name string
	sharedfile.Section
}

func (p profile) String() string { return "profile " + strconv.Quote(p.name) }

// digest covers the profile's whole contents, for cache keys.
func (p profile) digest() string {
	parts := []string{p.name}
	for _, key := range slices.Sorted(maps.Keys(p.Section)) {
		parts = append(parts, key, p.Section[key])
	}
	return digest(parts...)
}

// flag names the profile in a command that the user is told to run.
func (p profile) flag() string {
	const safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.@/:+=,"
	if strings.Trim(p.name, safe) == "" {
		return "--profile " + p.name
	}
	return "--profile '" + strings.ReplaceAll(p.name, "'", `'\''`) + "'"
}

func (s *Session) chooseSource() (*hop, error) {
	if s.opts.Profile == "" {
		if keys := environmentKeys(); keys != nil {
			return keys, nil
		}
		if file := env("AWS_WEB_IDENTITY_TOKEN_FILE"); file != "" {
			if env("AWS_ROLE_ARN") == "" {
				return nil, errors.New("AWS_WEB_IDENTITY_TOKEN_FILE is set without AWS_ROLE_ARN; set that to the role to assume")
			}
			return s.webIdentity(file, env("AWS_ROLE_ARN"), env("AWS_ROLE_SESSION_NAME")), nil
		}
	}
	return s.fromProfile(profile{s.profileName, s.profile}, nil)
}

// fromProfile builds the chain that ends at p. The profiles in via led here,
// each by its source_profile.
func (s *Session) fromProfile(p profile, via []string) (*hop, error) {
	hasKeys := p.Get("aws_access_key_id") != ""
	endsChain := hasKeys && len(via) > 0 // a source's keys beat all else in it
	if err := p.check(endsChain); err != nil {
		return nil, err
	}
	if len(via) >= maxChain {
		return nil, fmt.Errorf("the source_profile chain of %q is over the limit of %d profiles", via[0], maxChain)
	}
	// A profile met again, as when it is its own source, gives only its own
	// credentials: its role is assumed further out.
	again := slices.Contains(via, p.name)
	chain := append(slices.Clip(via), p.name)

	var base *hop
	var err error
	switch source := p.Get("source_profile"); {
	case source != "" && !again && !endsChain:
		if s.files.Profiles[source] == nil {
			return nil, fmt.Errorf("the source_profile of %s: %w", p, s.missingProfile(source))
		}
		base, err = s.fromProfile(profile{source, s.files.Profiles[source]}, chain)
	case hasKeys:
		base = staticKeys("keys in "+p.String(), sigv4.Credentials{
			AccessKeyID:     p.Get("aws_access_key_id"),
			SecretAccessKey: p.Get("aws_secret_access_key"),
			SessionToken:    p.Get("aws_session_token"),
		}, p.Get("aws_security_token"))
	case p.Get("credential_source") != "":
		base, err = s.fromCredentialSource(p)
	case p.Get("web_identity_token_file") != "":
		return s.webIdentity(p.Get("web_identity_token_file"), p.Get("role_arn"), p.Get("role_session_name")), nil
	case p.usesSSO():
		base, err = s.sso(p)
	case p.Get("login_session") != "":
		base = s.consoleLogin(p)
	case p.Get("credential_process") != "":
		base = s.process(p)
	case again:
		err = fmt.Errorf("source_profile goes round in a loop, %s; give one of these profiles credentials of its own", strings.Join(chain, " -> "))
	case len(via) > 0:
		err = fmt.Errorf("%s, the source_profile of %q, has no credentials; add some with `aws configure %s`", p, via[len(via)-1], p.flag())
	case containerURL() != "":
		base, err = s.container()
	default:
		base, err = s.instanceRole(s.nothingFound)
	}
	if err != nil || again || p.Get("role_arn") == "" {
		return base, err
	}

	r := role{
		arn: p.Get("role_arn"), externalID: p.Get("external_id"), sessionName: p.Get("role_session_name"),
		mfaSerial: p.Get("mfa_serial"), profile: p,
	}
	if text := p.Get("duration_seconds"); text != "" {
		// The SDK takes 3600.0, and passes over what is no number.
		whole, _, _ := strings.Cut(text, ".")
		if r.seconds, err = strconv.Atoi(whole); err != nil {
			s.log.Warn("ignoring duration_seconds; set it to a whole number, such as 3600", "profile", p.name, "value", text)
		}
	}
	return s.assumeRole(base, r), nil
}

// check refuses settings that are incomplete or contradict each other.
func (p profile) check(endsChain bool) error {
	if (p.Get("aws_access_key_id") == "") != (p.Get("aws_secret_access_key") == "") {
		return fmt.Errorf("%s has only one of aws_access_key_id and aws_secret_access_key; set both", p)
	}
	var set []string
	for _, key := range []string{"source_profile", "credential_source", "web_identity_token_file", "credential_process"} {
		if p.Get(key) == "" {
			continue
		}
		if set = append(set, key); key != "credential_process" && p.Get("role_arn") == "" {
			return fmt.Errorf("%s has %s but no role_arn; add the role to assume", p, key)
		}
	}
	if len(set) > 1 && !endsChain {
		return fmt.Errorf("%s has %s; keep only one", p, strings.Join(set, " and "))
	}
	return nil
}

func (s *Session) fromCredentialSource(p profile) (*hop, error) {
	source := p.Get("credential_source")
	failed := func(cause error) error { return fmt.Errorf("%s has credential_source = %s, but %w", p, source, cause) }
	switch source {
	case "Environment":
		if keys := environmentKeys(); keys != nil {
			return keys, nil
		}
		return nil, failed(errors.New("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY are not both set"))
	case "EcsContainer":
		if containerURL() != "" {
			return s.container()
		}
		return nil, failed(errors.New("neither AWS_CONTAINER_CREDENTIALS_RELATIVE_URI nor AWS_CONTAINER_CREDENTIALS_FULL_URI is set"))
	case "Ec2InstanceMetadata":
		return s.instanceRole(func(cause error) error { return failed(fmt.Errorf("instance metadata gave none: %w", cause)) })
	}
	return nil, fmt.Errorf("credential_source in %s is %q; use Environment, Ec2InstanceMetadata or EcsContainer", p, source)
}

// environmentKeys returns nil unless a whole pair is set.
func environmentKeys() *hop {
	keys := sigv4.Credentials{
		AccessKeyID:     env("AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"),
		SecretAccessKey: env("AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY"),
		SessionToken:    env("AWS_SESSION_TOKEN"),
	}
	if keys.AccessKeyID == "" || keys.SecretAccessKey == "" {
		return nil
	}
	// The CLI and aws-vault export this. A past time may be left from earlier keys.
	if end, err := time.Parse(time.RFC3339, env("AWS_CREDENTIAL_EXPIRATION")); err == nil && keys.SessionToken != "" && time.Until(end) > 0 {
		keys.Expires = end
	}
	return staticKeys("keys in the environment", keys, env("AWS_SECURITY_TOKEN"))
}

// staticKeys also takes the session token under its old name, which only the
// CLI reads, unless the access key is of the permanent kind.
func staticKeys(name string, keys sigv4.Credentials, securityToken string) *hop {
	if !strings.HasPrefix(keys.AccessKeyID, "AKIA") {
		keys.SessionToken = cmp.Or(keys.SessionToken, securityToken)
	}
	return newHop(source{
		name:  name,
		key:   func() string { return digest("keys", keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken) },
		fetch: func(context.Context) (grant, error) { return grant{Credentials: keys}, nil },
	})
}

func (s *Session) missingProfile(name string) error {
	return fmt.Errorf("there is no profile %q in %s or %s; %s%s", name, s.configPath, s.credentialsPath, s.profileList(), s.notes())
}

// nothingFound says where we looked, given why the last place had nothing.
func (s *Session) nothingFound(metadataErr error) error {
	environment := "no AWS_ACCESS_KEY_ID with AWS_SECRET_ACCESS_KEY, and no AWS_WEB_IDENTITY_TOKEN_FILE"
	if s.opts.Profile != "" {
		environment = "passed over, because a profile was named"
	} else if env("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY") != "" {
		environment = "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set"
	}
	state := "has no credentials"
	if s.profile == nil {
		state = "does not exist"
	}
	return fmt.Errorf(`no AWS credentials found; choose a profile with --profile or AWS_PROFILE, or make one with `+"`aws configure`"+`. Looked in:
  the environment: %s
  %s and %s: profile %q %s; %s
  a container endpoint: no AWS_CONTAINER_CREDENTIALS_RELATIVE_URI or AWS_CONTAINER_CREDENTIALS_FULL_URI
  instance metadata: %w%s`,
		environment, s.configPath, s.credentialsPath, s.profileName, state, s.profileList(), metadataErr, s.notes())
}

func (s *Session) profileList() string {
	const most = 30
	names := slices.Sorted(maps.Keys(s.files.Profiles))
	if len(names) == 0 {
		return "they hold no profiles"
	}
	more := ""
	if len(names) > most {
		names, more = names[:most], fmt.Sprintf(" and %d more (see `aws configure list-profiles`)", len(names)-most)
	}
	for i, name := range names {
		names[i] = strconv.Quote(name)
	}
	return "the profiles are " + strings.Join(names, ", ") + more
}

func (s *Session) notes() string {
	return strings.Join(append([]string{""}, s.files.Notes...), "\n  note: ")
}
