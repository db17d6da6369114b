// Package certs keeps what kube-apiserver needs to trust the webhook: a
// certificate, its key, and a kubeconfig that pins the certificate.
package certs

import (
	"bytes"
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/safefile"
)

// The names in a state directory.
const (
	CertFile = "cert.pem"
	KeyFile  = "key.pem"

	// Two files cannot appear at once, but a directory can. A new pair appears
	// here first, and whoever finds it copies it into place. So a run that was
	// killed halfway is finished by the next, and runs that race agree.
	stagingDir = ".new-pair"
)

// Certificate returns the pair in dir, after making one for hostname and address
// if dir has neither half. It never replaces a file.
func Certificate(dir, hostname, address string, log *slog.Logger) (tls.Certificate, error) {
	certPath, keyPath := filepath.Join(dir, CertFile), filepath.Join(dir, KeyFile)
	message := "loaded existing keypair"
	if missing(certPath) && missing(keyPath) {
		if err := stage(dir, hostname, address); err != nil {
			return tls.Certificate{}, fmt.Errorf("making a certificate in %s: %w", dir, withOwner(err))
		}
		message = "generated a new private key and certificate"
	}
	if err := install(dir); err != nil {
		return tls.Certificate{}, fmt.Errorf("saving the new certificate: %w", withOwner(err))
	}

	const remedy = "restore the pair from a backup, or delete what is left of it to get a new one, and then restart kube-apiserver with the new kubeconfig"
	if missing(certPath) != missing(keyPath) {
		gone := certPath
		if missing(keyPath) {
			gone = keyPath
		}
		return tls.Certificate{}, fmt.Errorf("%s is missing, but the other half of the pair is there; %s", gone, remedy)
	}
	certPEM, keyPEM, err := readPair(dir)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("reading the certificate and key: %w", withOwner(err))
	}
	const bom = "\uFEFF"
	cert, err := tls.X509KeyPair(bytes.TrimPrefix(certPEM, []byte(bom)), bytes.TrimPrefix(keyPEM, []byte(bom)))
	if err == nil {
		cert.Leaf, err = x509.ParseCertificate(cert.Certificate[0]) // GODEBUG can leave it unset
	}
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("%s and %s are damaged or not a pair (%v); %s", certPath, keyPath, err, remedy)
	}
	log.Info(message, "certPath", certPath, "keyPath", keyPath)
	if err := cert.Leaf.VerifyHostname(hostname); err != nil {
		log.Warn("the certificate does not cover the hostname, so kube-apiserver will refuse it; change the hostname, or delete the pair to get a new one",
			"certPath", certPath, "hostname", hostname, "error", err)
	}
	if now := time.Now(); now.After(cert.Leaf.NotAfter) || now.Before(cert.Leaf.NotBefore) {
		log.Warn("the certificate has expired or is not valid yet, so kube-apiserver will refuse it; check the clock, or delete the pair to get a new one",
			"certPath", certPath, "notBefore", cert.Leaf.NotBefore, "notAfter", cert.Leaf.NotAfter)
	}
	return cert, nil
}

// missing is false for a file that cannot be reached, and for a dangling link:
// a pair in use may be behind either.
func missing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func readPair(dir string) (certPEM, keyPEM []byte, err error) {
	certPEM, certErr := safefile.Read(filepath.Join(dir, CertFile))
	keyPEM, keyErr := safefile.Read(filepath.Join(dir, KeyFile))
	return certPEM, keyPEM, cmp.Or(certErr, keyErr)
}

// stage puts a new pair in the staging directory, unless one is there already.
func stage(dir, hostname, address string) error {
	certPEM, keyPEM, err := generate(hostname, address)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	temp, err := os.MkdirTemp(dir, stagingDir+".tmp")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	if err := writeMissing(temp, certPEM, keyPEM); err != nil {
		return err
	}
	staging := filepath.Join(dir, stagingDir)
	err = os.Rename(temp, staging)
	if err == nil {
		return nil
	}
	// Another run was first, and may even have finished since.
	if _, _, readErr := readPair(staging); readErr == nil || !missing(filepath.Join(dir, CertFile)) {
		return nil
	}
	return fmt.Errorf("%w; delete %s and try again", err, staging)
}

// install copies a staged pair into place, unless a part of another is there.
func install(dir string) error {
	staging := filepath.Join(dir, stagingDir)
	newCert, newKey, err := readPair(staging)
	if err == nil {
		fits := func(name string, staged []byte) bool {
			old, err := safefile.Read(filepath.Join(dir, name)) // one look, since another run may be writing it
			return errors.Is(err, fs.ErrNotExist) || bytes.Equal(old, staged)
		}
		if fits(CertFile, newCert) && fits(KeyFile, newKey) {
			if err := writeMissing(dir, newCert, newKey); err != nil {
				return err
			}
		}
	}
	if !missing(filepath.Join(dir, CertFile)) && !missing(filepath.Join(dir, KeyFile)) {
		_ = os.RemoveAll(staging) // it does no harm where it cannot be removed
	}
	return nil
}

func writeMissing(dir string, certPEM, keyPEM []byte) error {
	if path := filepath.Join(dir, KeyFile); missing(path) {
		if err := safefile.Write(path, keyPEM, 0o600); err != nil {
			return err
		}
	}
	if path := filepath.Join(dir, CertFile); missing(path) {
		return safefile.Write(path, certPEM, 0o644)
	}
	return nil
}

func generate(hostname, address string) (certPEM, keyPEM []byte, err error) {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "aws-iam-authenticator"},
		NotBefore:             time.Now().Add(-time.Hour), // kube-apiserver's clock may be behind
		NotAfter:              time.Now().AddDate(100, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	names := []string{hostname, address}
	if address == "" || net.ParseIP(address).IsUnspecified() {
		names = append(names, "127.0.0.1", "::1") // where a server on all addresses is called
	}
	for _, name := range slices.Compact(names) {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if name != "" {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	return encodePEM("CERTIFICATE", certDER), encodePEM("PRIVATE KEY", keyDER), cmp.Or(certErr, keyErr)
}

func encodePEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

// Host returns an IP address without brackets, or a host name, and refuses
// anything else before it can spoil a certificate that is never replaced.
func Host(s string) (string, error) {
	s = strings.TrimSpace(s)
	if bare := strings.Trim(s, "[]"); net.ParseIP(bare) != nil {
		return bare, nil
	}
	if strings.Trim(strings.ToLower(s), "abcdefghijklmnopqrstuvwxyz0123456789.-_") != "" {
		return "", fmt.Errorf("%q is not a host name or an IP address; leave out any scheme and port", s)
	}
	return s, nil
}
