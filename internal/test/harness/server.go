package harness

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// originalHealthPort is fixed in the original, on every interface.
const originalHealthPort = 21363

// ServerOptions says how to start a binary's server command.
type ServerOptions struct {
	// Path is the binary. Empty means Binary.
	Path string
	// Original marks a binary without --health-address. It always takes port
	// 21363 on every interface, so run one at a time, under Isolated.
	Original bool
	// Dir holds the config, state, kubeconfig and log, and is required. A server
	// started in the same Dir again finds its state.
	Dir string
	// Config is the text of the config file. Empty means no --config.
	Config string
	// Args follow the flags for the paths and ports, and so override them.
	Args []string
	// Env is required, as for Command.
	Env []string
	// Port is the TLS port. Zero means a free one.
	Port int
	// Stderr is optional, as for Command.
	Stderr *os.File
}

// A Server is a running server command.
type Server struct {
	*Process
	Port int
	// URL and HealthURL have no path.
	URL, HealthURL                   string
	ConfigFile, StateDir, Kubeconfig string
	// Client trusts only the server's certificate, and speaks only HTTP/2 to it.
	Client *http.Client

	original bool
}

// StartServer starts a server on loopback and waits until it answers. If it
// exits instead, the error holds its log.
func StartServer(o ServerOptions) (*Server, error) {
	if o.Dir == "" {
		return nil, errors.New("harness: the server has no Dir")
	}
	for attempt := 1; ; attempt++ {
		s, err := startServer(o)
		// Another process can take a free port before the server does.
		if err == nil || attempt == 3 || !strings.Contains(err.Error(), "address already in use") {
			return s, err
		}
	}
}

func startServer(o ServerOptions) (*Server, error) {
	ports, err := FreePorts(2)
	if err != nil {
		return nil, err
	}
	s := &Server{
		Port:       cmp.Or(o.Port, ports[0]),
		ConfigFile: filepath.Join(o.Dir, "config.yaml"),
		StateDir:   filepath.Join(o.Dir, "state"),
		Kubeconfig: filepath.Join(o.Dir, "webhook.kubeconfig"),
		original:   o.Original,
	}
	args := []string{
		"server", "--port", strconv.Itoa(s.Port), "--state-dir", s.StateDir, "--generate-kubeconfig", s.Kubeconfig,
	}
	if o.Original {
		ports[1] = originalHealthPort
	} else {
		args = append(args, "--health-address", fmt.Sprint("127.0.0.1:", ports[1]))
	}
	s.URL, s.HealthURL = fmt.Sprint("https://127.0.0.1:", s.Port), fmt.Sprint("http://127.0.0.1:", ports[1])
	if err := os.MkdirAll(s.StateDir, 0o755); err != nil { // the original makes no directories
		return nil, err
	}
	if o.Config != "" {
		if err := os.WriteFile(s.ConfigFile, []byte(o.Config), 0o644); err != nil {
			return nil, err
		}
		args = append(args, "--config", s.ConfigFile)
	}
	command := Command{Path: o.Path, Args: append(args, o.Args...), Env: o.Env, Dir: o.Dir, Stderr: o.Stderr}
	s.Process, err = command.Start(filepath.Join(o.Dir, "server.log"))
	if err != nil {
		return nil, err
	}
	err = Poll(Patience, func() error {
		if s.Exited() {
			return nil
		}
		return s.connect()
	})
	if s.Exited() {
		err = errors.New(s.Wait().String())
	}
	if err != nil {
		s.Stop()
		return nil, fmt.Errorf("starting the server: %w\n%s", err, s.Log())
	}
	return s, nil
}

func (s *Server) connect() error {
	cert, err := os.ReadFile(filepath.Join(s.StateDir, "cert.pem"))
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(cert) // half a file fails the handshake, and the caller tries again
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP2(true)
	s.Client = &http.Client{Transport: transport, Timeout: Patience}
	_, _, err = s.Get(s.URL + "/healthz")
	return err
}

// Stop sends SIGTERM and waits. It kills the original, which SIGTERM does not
// end. It may be called again.
func (s *Server) Stop() *os.ProcessState {
	if s.original {
		s.Signal(os.Kill)
	}
	if s.Client != nil {
		s.Client.CloseIdleConnections() // a graceful shutdown would wait for them
	}
	return s.Process.Stop()
}

// Get fetches a URL under s.URL or s.HealthURL.
func (s *Server) Get(url string) (status int, body string, err error) {
	client := s.Client
	if !strings.HasPrefix(url, "https:") {
		client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: Patience}
	}
	return readReply(client.Get(url))
}

func readReply(resp *http.Response, err error) (int, string, error) {
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(body), err
}

// Metrics returns the value of each series by its text, such as
// `aws_iam_authenticator_authenticate_latency_seconds_count{result="success"}`.
func (s *Server) Metrics() (map[string]float64, error) {
	status, body, err := s.Get(s.URL + "/metrics")
	if err != nil {
		return nil, err
	}
	if status != http.StatusOK {
		return nil, fmt.Errorf("/metrics answered %d", status)
	}
	series := map[string]float64{}
	for line := range strings.Lines(body) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		space := strings.LastIndexByte(line, ' ')
		series[line[:max(space, 0)]], err = strconv.ParseFloat(line[space+1:], 64)
		if err != nil {
			return nil, fmt.Errorf("/metrics: %w", err)
		}
	}
	return series, nil
}

// FreePorts returns n distinct loopback ports that were free a moment ago.
func FreePorts(n int) ([]int, error) {
	var ports []int
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}
