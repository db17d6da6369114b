package server

import (
	"crypto/x509"
	"os"
	"strings"
)

const noRoots = "there are no CA roots, so STS cannot be trusted"

// A waitingListener is one that can put off listening, as for an upgrade.
type waitingListener interface{ HoldingBack() bool }

// Loaded reports whether the server has what it needs to stand in for any other:
// CA roots, and the rules of every backend.
func (s *Server) Loaded() bool { return s.whatIsMissing() == "" }

// whyNotReady returns "" if the server is loaded and listens.
func (s *Server) whyNotReady() string {
	missing := s.whatIsMissing()
	if missing == "" && s.waiting != nil && s.waiting.HoldingBack() {
		return "not listening yet"
	}
	return missing
}

func (s *Server) whatIsMissing() string {
	var unloaded, onlyErrors []string
	hasRules := false
	for _, status := range s.sources.Status() {
		if !status.Loaded {
			unloaded = append(unloaded, status.Backend)
		}
		if status.InChain && status.OnlyErrors {
			onlyErrors = append(onlyErrors, status.Backend)
		}
		hasRules = hasRules || status.Rules > 0
	}
	switch {
	case len(unloaded) > 0:
		return "not loaded yet: " + strings.Join(unloaded, ", ")
	case len(onlyErrors) > 0 && !hasRules:
		// With no rules and no errors the server is ready, or a new cluster could not install it.
		return "no rule can be read: " + strings.Join(onlyErrors, ", ")
	case s.lacksRoots:
		return noRoots
	}
	return ""
}

// loadRoots reports whether there are CA roots. Loading them now spares the first logins the wait.
func loadRoots() bool {
	if os.Getenv("AWS_CA_BUNDLE") != "" {
		return true // the verifier has read it
	}
	roots, err := x509.SystemCertPool()
	return err == nil && !roots.Equal(x509.NewCertPool())
}
