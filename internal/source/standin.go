package source

import (
	"cmp"
	"slices"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/rulefile"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/text"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/document"
)

// A File takes the place of a backend's source. It holds an aws-auth manifest,
// IAMIdentityMapping manifests, or what DynamicFile reads.
type File struct {
	Name string
	Data []byte
}

// standIns sorts the files given to Read by the backend that each is for.
type standIns struct {
	document.Document // for the problems that are no backend's
	cfg               *Config
	unused            []*rulefile.Contents // in the order given
	broken            bool                 // some file does not parse, or is for no backend
}

func readStandIns(cfg *Config, in Inputs) *standIns {
	s := &standIns{cfg: cfg}
	for _, f := range in.Files {
		s.Name = f.Name
		holdsConfig := in.Config != nil && in.Config.Name == f.Name
		if !holdsConfig || in.Config.Value != nil {
			s.read(f.Data, holdsConfig)
		}
	}
	return s
}

// read takes in one file. A config file inside it is read elsewhere.
func (s *standIns) read(data []byte, holdsConfig bool) {
	docs, err := yaml.Parse(data)
	switch {
	case !holdsConfig && isAccessEntries(docs):
		s.fail(nil, onlyAccessEntries)
	case holdsConfig || s.isManifest(docs):
		decoded, _ := text.Decode(data) // it has parsed, so it decodes
		found := 0
		for _, doc := range oldestFirst(docs) {
			found += s.object(decoded, doc)
		}
		if err != nil {
			s.Syntax(document.Error, err)
			s.broken = true
		} else if found == 0 && !holdsConfig && docs[0].Get("items") == nil {
			s.fail(nil, "there is no ConfigMap aws-auth, IAMIdentityMapping or config file here; "+
				"check kind and metadata.name")
		}
	case len(docs) == 0 && err != nil:
		s.Root(data, docs, err) // says why
		s.broken = true
	case len(docs) > 0 && isConfig(docs[0]):
		s.fail(nil, "this is a config file; give it with -c")
	default:
		s.add(nil, rulefile.ReadDynamicFile(s.Name, data, nil, s.cfg.Options(rulefile.DynamicFile)))
	}
}

// isManifest reports whether the documents are Kubernetes objects for EKSConfigMap or CRD.
func (s *standIns) isManifest(docs []*yaml.Node) bool {
	has := func(backend string) bool { return slices.Contains(s.cfg.Backends, backend) }
	if has(rulefile.DynamicFile) && !has(rulefile.EKSConfigMap) && !has("ConfigMap") {
		// DynamicFile reads an aws-auth manifest too, in its own way.
		return slices.ContainsFunc(docs, holdsIdentityMapping)
	}
	return slices.ContainsFunc(docs, func(doc *yaml.Node) bool { return doc.Get("kind") != nil })
}

func holdsIdentityMapping(n *yaml.Node) bool {
	kind := n.Get("kind").Text()
	return kind == "IAMIdentityMapping" || kind == "IAMIdentityMappingList" ||
		slices.ContainsFunc(document.Items(n.Get("items")), holdsIdentityMapping)
}

func (s *standIns) fail(at *yaml.Node, format string, args ...any) {
	s.Report(at, document.Error, format, args...)
	s.broken = true
}

// object reads one document of a file's text, and returns how many objects in it are ours.
func (s *standIns) object(text []byte, n *yaml.Node) (found int) {
	switch n.Get("kind").Text() {
	case "List", "ConfigMapList", "IAMIdentityMappingList":
		for _, item := range oldestFirst(document.Items(n.Get("items"))) {
			found += s.object(text, item)
		}
	case "IAMIdentityMapping":
		s.add(n, rulefile.ReadResourceManifest(s.Name, text, n, s.cfg.Options(rulefile.CRD)))
		return 1
	case "ConfigMap":
		if IsAWSAuth(n) {
			s.add(n, rulefile.ReadManifest(s.Name, text, n, s.cfg.Options(rulefile.EKSConfigMap)))
			return 1
		}
	}
	return found
}

// oldestFirst orders objects as the server does: by their timestamps, which
// count seconds, and then by name. Those without one are yet to be created.
func oldestFirst(objects []*yaml.Node) []*yaml.Node {
	rank := func(n *yaml.Node) string {
		metadata := n.Get("metadata")
		return cmp.Or(metadata.Get("creationTimestamp").Text(), "later") + metadata.Get("name").Text()
	}
	byRank := func(a, b *yaml.Node) int { return cmp.Compare(rank(a), rank(b)) }
	return slices.SortedStableFunc(slices.Values(objects), byRank)
}

// add files what has been read under its backend. Only CRD can have several sources.
func (s *standIns) add(at *yaml.Node, c *rulefile.Contents) {
	s.broken = s.broken || len(c.Unparsed) > 0
	switch i := s.index(c.Backend); {
	case i < 0:
		s.unused = append(s.unused, c)
	case c.Backend == rulefile.CRD:
		s.unused[i].Append(c)
	default:
		s.fail(at, "%s already stands in for %s; give only one of them", s.unused[i].Name, c.Backend)
	}
}

func (s *standIns) index(backend string) int {
	return slices.IndexFunc(s.unused, func(c *rulefile.Contents) bool { return c.Backend == backend })
}

func (s *standIns) backends() []string {
	var names []string
	for _, c := range s.unused {
		names = append(names, c.Backend)
	}
	return names
}

// take hands over the contents for a backend, or nil if no file stands in for it.
func (s *standIns) take(backend string) *rulefile.Contents {
	i := s.index(backend)
	if i < 0 {
		return nil
	}
	c := s.unused[i]
	s.unused = slices.Delete(s.unused, i, i+1)
	return c
}
