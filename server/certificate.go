package server

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
)

// SetCertificate replaces the certificate that was given to [Server.Serve], for
// new connections. Open ones go on. It may be called at any time, from any goroutine.
func (s *Server) SetCertificate(cert tls.Certificate) {
	s.certificate.Store(withLeaf(cert))
}

// withLeaf fills in Leaf. It stays nil for a certificate that does not parse,
// with which no handshake can succeed.
func withLeaf(cert tls.Certificate) *tls.Certificate {
	if cert.Leaf == nil && len(cert.Certificate) > 0 {
		cert.Leaf, _ = x509.ParseCertificate(cert.Certificate[0])
	}
	return &cert
}

// servedCertificate returns what a new connection is shown, or nil before Serve.
func (s *Server) servedCertificate() *x509.Certificate {
	if pair := s.certificate.Load(); pair != nil {
		return pair.Leaf
	}
	return nil
}

// configureTLS has server present the current certificate, and count the handshakes that fail.
func (s *Server) configureTLS(server *http.Server) {
	server.TLSConfig = &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificate.Load(), nil },
	}
	otherHook := server.ConnState
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		otherHook(conn, state)
		if state == http.StateClosed && !conn.(*tls.Conn).ConnectionState().HandshakeComplete {
			s.stats.handshakeFailures.Add(1)
		}
	}
}
