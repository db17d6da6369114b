package awstest

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// A proxy serves the loopback port. It ends each CONNECT tunnel itself and
// hands the TLS connection back to its own server, as a second net.Listener.
type proxy struct {
	aws     *AWS
	dir     string
	addr    net.Addr
	server  *http.Server
	tunnels chan net.Conn
	closed  chan struct{}
	once    sync.Once
	running sync.WaitGroup
	key     *ecdsa.PrivateKey
	ca      *x509.Certificate

	mu      sync.Mutex
	configs map[string]*tls.Config
}

// Start opens the loopback port and sets URL and CAFile. Call it once, before
// sharing a, and outside any synctest bubble. Close undoes it.
func (a *AWS) Start() error {
	p := &proxy{
		aws:     a,
		tunnels: make(chan net.Conn),
		closed:  make(chan struct{}),
		key:     newKey(),
		configs: map[string]*tls.Config{},
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "awstest CA"},
		IsCA:    true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	p.ca = must(x509.ParseCertificate(p.sign(template, template, p.key)))

	var err error
	p.dir, err = os.MkdirTemp("", "awstest")
	if err != nil {
		return err
	}
	caFile := filepath.Join(p.dir, "ca.pem")
	var listener net.Listener
	err = os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.ca.Raw}), 0o644)
	if err == nil {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		os.RemoveAll(p.dir)
		return err
	}
	p.addr = listener.Addr()
	p.server = &http.Server{
		Handler:  p,
		ErrorLog: log.New(io.Discard, "", 0), // tests make clients abandon handshakes on purpose
		ConnState: func(conn net.Conn, state http.ConnState) {
			if _, tunnel := conn.(*tls.Conn); state == http.StateNew && !tunnel {
				a.countConnection("")
			}
		},
	}
	a.proxy, a.URL, a.CAFile = p, "http://"+p.addr.String(), caFile
	p.running.Go(func() { p.server.Serve(listener) })
	p.running.Go(func() { p.server.Serve(p) })
	return nil
}

// Close closes the port and its connections, and removes CAFile.
func (a *AWS) Close() {
	if p := a.proxy; p != nil {
		p.server.Close()
		p.running.Wait()
		os.RemoveAll(p.dir)
	}
}

func (a *AWS) countConnection(host string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.connections[host]++
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect {
		p.aws.ServeHTTP(w, r)
		return
	}
	host := hostname(r.Host)
	p.aws.countConnection(host)
	if p.aws.resolve(host).service == "" {
		http.Error(w, "awstest: no such host", http.StatusBadGateway)
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n") // the handshake notices a failure
	select {
	case p.tunnels <- tls.Server(conn, p.configFor(host)):
	case <-p.closed:
		conn.Close()
	}
}

func (p *proxy) Accept() (net.Conn, error) {
	select {
	case conn := <-p.tunnels:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *proxy) Close() error {
	p.once.Do(func() { close(p.closed) })
	return nil
}

func (p *proxy) Addr() net.Addr { return p.addr }

func (p *proxy) configFor(host string) *tls.Config {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.configs[host] == nil {
		key := newKey()
		der := p.sign(&x509.Certificate{
			Subject: pkix.Name{CommonName: "awstest"}, DNSNames: []string{host},
			KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		}, p.ca, key)
		p.configs[host] = &tls.Config{
			Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
			NextProtos:   []string{"http/1.1"},
		}
	}
	return p.configs[host]
}

func (p *proxy) sign(template, parent *x509.Certificate, key *ecdsa.PrivateKey) []byte {
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 0, 7)
	template.BasicConstraintsValid = true
	return must(x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, p.key))
}
