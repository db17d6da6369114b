package mapper

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/arn"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/safefile"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/document"
	"github.com/awsiamauthenticator/aws-iam-authenticator/kube"
)

// A Snapshot is what a Mapper that started now would hold.
type Snapshot struct {
	Backends []string // the chain
	Rules    []Rule   // those in force, in the order in which they are tried
	Problems []Problem
	// Incomplete says that a source could not be read or does not parse, so
	// that a running server may hold rules that are missing here.
	Incomplete bool

	cfg    Config
	tables []*table
}

// A Problem says what is wrong with a source, and after a semicolon what to do.
type Problem struct {
	File string // or the name of an object
	Line int    // 0 if there is none
	// Severity is "error" if something is not in force, "warning", or
	// "migration" if the original aws-iam-authenticator reads it differently.
	Severity string
	Message  string
}

// A File takes the place of a backend's source. It holds an aws-auth manifest,
// IAMIdentityMapping manifests, or what DynamicFile reads.
type File struct {
	Name string
	Data []byte
}

// Read looks once at each source in cfg's chain, or at the file that stands in
// for it. If cfg names neither backends nor a config file, the files are the
// chain. Read writes nothing, and reports every failure as a problem.
func Read(ctx context.Context, cfg Config, files ...File) *Snapshot {
	s := &Snapshot{cfg: cfg}
	given := &standIns{reader: reader{cfg: &s.cfg}}
	for _, f := range files {
		given.add(f)
	}
	s.Incomplete = given.broken
	s.report(&given.reader)
	s.Backends = s.order(given.backends())

	for _, name := range s.Backends {
		r := given.take(name)
		if r == nil {
			r = &reader{cfg: &s.cfg, backend: name}
			// A file that does not parse may have been meant for this backend.
			if (name == MountedFile || !given.broken) && !r.source(ctx) {
				s.Incomplete = true
			}
		}
		t := r.table()
		s.tables = append(s.tables, t)
		for _, rule := range t.rules {
			s.Rules = append(s.Rules, rule.Rule)
			if winner, _ := s.lookup(rule.sample()); winner != nil && winner != rule && (winner.Backend != name || winner.tier == rule.tier) {
				r.shadowed(rule, winner, document.Advice)
			}
		}
		s.report(r)
	}
	for _, r := range given.unused {
		r.table()
		r.Report(nil, document.Warning, "the server would not read this, as %s is not among its backends; add it to backendMode or give --backend-mode", r.backend)
		s.report(r)
	}
	return s
}

func (s *Snapshot) order(ofFiles []string) []string {
	if s.cfg.ConfigFile == "" && len(s.cfg.Backends) == 0 {
		return ofFiles
	}
	if s.cfg.ConfigFile == "" && slices.Contains(s.cfg.Backends, DynamicFile) && len(ofFiles) > 0 {
		s.cfg.DynamicFile = cmp.Or(s.cfg.DynamicFile, "-") // only the config file can name it
	}
	r := &reader{cfg: &s.cfg}
	r.Name = s.cfg.ConfigFile
	order := r.configuredOrder()
	s.Incomplete = s.Incomplete || r.Errors > 0
	if s.cfg.BackendModeFile != "" {
		data, err := safefile.Read(s.cfg.BackendModeFile)
		if replaced := r.modeFile(data, err, order); replaced != nil {
			order = replaced
		}
	}
	s.report(r)
	return order
}

func (s *Snapshot) report(r *reader) {
	for _, p := range r.Problems {
		if p.Severity == document.Advice {
			p.Severity = document.Warning
		}
		s.Problems = append(s.Problems, Problem(p))
	}
}

// source reads the backend's own source, and reports whether all of it parses.
func (r *reader) source(ctx context.Context) bool {
	switch r.backend {
	case MountedFile:
		r.Name = r.cfg.ConfigFile
		text, err := r.cfg.configText()
		if err != nil {
			return r.readable(nil, err)
		}
		_, ok := r.configFile(text)
		return ok
	case DynamicFile:
		if r.Name = r.cfg.DynamicFile; r.Name == "" {
			return false // an error in the order, and reported there
		}
		data, err := safefile.Read(r.Name)
		if err != nil && r.dynamicFile(nil, err) {
			r.Report(nil, document.Warning, "the file is missing, so it has no rules; give -f FILE to read another in its place")
		} else if err != nil || !r.dynamicFile(data, nil) {
			r.rules = nil
			return false
		}
		return true
	}
	r.Name = r.backend
	resource := awsAuth
	if r.backend == CRD {
		resource = identityMappings
	}
	var objects []kube.Object
	client, err := kube.New(r.cfg.Kube)
	if err == nil {
		objects, err = client.List(ctx, resource)
	}
	var data map[string]string
	if err == nil && r.backend == EKSConfigMap {
		data, err = configMapData(objects)
	}
	switch {
	case err != nil:
		r.Report(nil, document.Error, "%v; or give -f FILE to read a manifest in place of the cluster", err)
		return false
	case r.backend == CRD:
		r.resources(decodeResources(objects))
		return true
	}
	return len(r.awsAuth(data, new([len(lists)][]*rule))) == 0
}

// lookup is the chain's answer for p.
func (s *Snapshot) lookup(p *principal) (*rule, error) {
	for _, t := range s.tables {
		if r, err := t.lookup(p); r != nil || err != nil {
			return r, err
		}
	}
	return nil, nil
}

// sample gives a principal that the rule matches, and that another rule matches
// only if that one is at least as wide. No IAM name holds a NUL.
func (r *rule) sample() *principal {
	a := arn.ARN{Partition: "aws", Account: r.key, Kind: arn.User, Name: "\x00"}
	switch r.tier {
	case bySSO:
		parts := strings.Split(r.key, ":")
		a = arn.ARN{Partition: parts[0], Account: parts[1], Kind: arn.Role, Name: ssoPrefix + parts[2] + "_0f1e2d3c4b5a6978"}
	case byAccount, byID:
	default:
		a, _ = arn.Parse(r.key)
		if r.tier == byPattern {
			a.Name = strings.ReplaceAll(strings.ReplaceAll(a.Name, "?", "\x00"), "*", strings.Repeat("\x00", maxRoleName+1))
		}
	}
	return newPrincipal(Identity{UserID: r.UserID}, a)
}

const maxRoleName = 64
