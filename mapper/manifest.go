package mapper

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/document"
)

// standIns sorts the files given to Read by the backend that each is for.
type standIns struct {
	reader           // for the problems that are no backend's
	unused []*reader // in the order given
	broken bool      // some file does not parse
}

func (s *standIns) add(f File) {
	s.Name = f.Name
	docs, err := yaml.Parse(f.Data)
	isManifest := slices.ContainsFunc(docs, func(doc *yaml.Node) bool { return doc.Get("kind") != nil })
	// DynamicFile reads an aws-auth manifest too, in its own way.
	b := s.cfg.Backends
	if slices.Contains(b, DynamicFile) && !slices.Contains(b, EKSConfigMap) && !slices.Contains(b, "ConfigMap") {
		isManifest = isManifest && bytes.Contains(f.Data, []byte("IAMIdentityMapping"))
	}
	switch {
	case isManifest:
		found := 0
		for _, doc := range oldestFirst(docs) {
			found += s.object(doc)
		}
		if err != nil {
			s.Syntax(err)
			s.broken = true
		} else if found == 0 && docs[0].Get("items") == nil {
			s.fail(nil, "there is no ConfigMap aws-auth and no IAMIdentityMapping here; check kind and metadata.name")
		}
	case len(docs) == 0 && err != nil:
		s.Mapping(f.Data) // says why
		s.broken = true
	case len(docs) > 0 && docs[0].Get("server") != nil:
		s.fail(nil, "this is a config file; give it with -c")
	default:
		if r := s.readerFor(DynamicFile, nil); r != nil && !r.dynamicFile(f.Data, nil) {
			r.rules, s.broken = nil, true
		}
	}
}

func (s *standIns) fail(at *yaml.Node, format string, args ...any) {
	s.Report(at, document.Error, format, args...)
	s.broken = true
}

// object reads one manifest, and returns how many objects in it are ours.
func (s *standIns) object(n *yaml.Node) (found int) {
	name, namespace := n.Get("metadata").Get("name"), n.Get("metadata").Get("namespace")
	switch n.Get("kind").Text() {
	case "List", "ConfigMapList", "IAMIdentityMappingList":
		for _, item := range oldestFirst(document.Items(n.Get("items"))) {
			found += s.object(item)
		}
	case "IAMIdentityMapping":
		s.readerFor(CRD, n).spec(n, n.Get("spec"))
		return 1
	case "ConfigMap":
		if name.Text() != awsAuth.Name {
			return 0
		}
		r := s.readerFor(EKSConfigMap, n)
		if r == nil {
			return 1
		}
		if namespace != nil && namespace.Text() != "kube-system" {
			r.Report(namespace, document.Warning, "the server does not read the namespace %q; use kube-system", namespace.Text())
		}
		s.broken = !r.manifestData(n) || s.broken
		return 1
	}
	return found
}

// oldestFirst orders objects as the server does: by their timestamps, which
// count seconds, and then by name. Those without one are yet to be created.
func oldestFirst(objects []*yaml.Node) []*yaml.Node {
	rank := func(n *yaml.Node) string {
		return cmp.Or(n.Get("metadata").Get("creationTimestamp").Text(), "later") + n.Get("metadata").Get("name").Text()
	}
	return slices.SortedStableFunc(slices.Values(objects), func(a, b *yaml.Node) int { return cmp.Compare(rank(a), rank(b)) })
}

// readerFor gives the reader of a backend. Only CRD can have several sources.
func (s *standIns) readerFor(backend string, at *yaml.Node) *reader {
	i := slices.IndexFunc(s.unused, func(r *reader) bool { return r.backend == backend })
	if i < 0 {
		i, s.unused = len(s.unused), append(s.unused, &reader{cfg: s.cfg, backend: backend})
	} else if backend != CRD {
		s.fail(at, "%s already stands in for %s; give only one of them", s.unused[i].Name, backend)
		return nil
	}
	s.unused[i].Name = s.Name
	return s.unused[i]
}

func (s *standIns) backends() []string {
	var names []string
	for _, r := range s.unused {
		names = append(names, r.backend)
	}
	return names
}

// take hands over the reader for a backend, or nil if no file stands in for it.
func (s *standIns) take(backend string) *reader {
	i := slices.IndexFunc(s.unused, func(r *reader) bool { return r.backend == backend })
	if i < 0 {
		return nil
	}
	r := s.unused[i]
	s.unused = slices.Delete(s.unused, i, i+1)
	return r
}
