package server

import "strings"

// A waitingListener is one that can put off listening, as for an upgrade.
type waitingListener interface{ HoldingBack() bool }

// Loaded reports whether every backend has loaded its rules at least once.
func (s *Server) Loaded() bool { return len(s.unloadedBackends()) == 0 }

func (s *Server) unloadedBackends() (names []string) {
	for _, status := range s.sources.Status() {
		if !status.Loaded {
			names = append(names, status.Backend)
		}
	}
	return names
}

// whyNotReady returns "" if the server can stand in for any other.
func (s *Server) whyNotReady() string {
	if unloaded := s.unloadedBackends(); len(unloaded) > 0 {
		return "not loaded yet: " + strings.Join(unloaded, ", ")
	}
	if s.waiting != nil && s.waiting.HoldingBack() {
		return "not listening yet"
	}
	return ""
}
