// Package awstest is a local AWS for tests, benchmarks and the demo: STS, EC2,
// IAM, the SSO portal, SSO OIDC, sign-in, container credentials and instance
// metadata. It shares no code with the packages it tests, checks signatures
// itself, and never forwards a request.
//
// In process, an *AWS is an http.RoundTripper that answers under AWS's real
// host names. It starts no goroutine, so it works in a testing/synctest bubble
// if it is made there:
//
//	aws := awstest.New()
//	aws.Setenv(t, aws.User("arn:aws:iam::111122223333:user/admin").Env()...)
//	client := &http.Client{Transport: aws}
//
// For other processes, Start opens one loopback port that is both a proxy and
// a plain endpoint, and Env points a child process at it.
package awstest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// The services, as Fault and Request name them.
const (
	STS       = "sts"
	EC2       = "ec2"
	IAM       = "iam"
	SSO       = "sso"
	OIDC      = "oidc"
	Signin    = "signin"
	Container = "container"
	IMDS      = "imds"
)

// AWS is the local AWS. Its methods are safe for concurrent use.
type AWS struct {
	// URL is the proxy and the plain endpoint of every service. Until Start it
	// names port 0, where nothing can listen and only RoundTrip answers.
	URL string
	// CAFile holds the certificate authority of the proxy. Start sets it.
	CAFile string

	proxy  *proxy
	serial atomic.Uint64

	mu          sync.Mutex
	hosts       map[string]endpoint
	keys        map[string]Keys
	roles       map[string]Role // by ARN without the path
	instances   map[string]Instance
	impaired    string // the zone, if any
	users       map[iamKey]IAMUser
	profiles    map[iamKey]InstanceProfile
	pageSize    int
	ssoLogins   []*SSOLogin
	consoles    []*console
	container   ContainerConfig
	imds        IMDSConfig
	imdsTokens  map[string]time.Time
	faults      []*activeFault
	forget      bool
	requests    []Request
	calls       map[string]int
	connections map[string]int
}

// New returns an AWS with no identities, no instances and no instance role.
func New() *AWS {
	return &AWS{
		URL:         "http://127.0.0.1:0",
		hosts:       map[string]endpoint{},
		keys:        map[string]Keys{},
		roles:       map[string]Role{},
		instances:   map[string]Instance{},
		users:       map[iamKey]IAMUser{},
		profiles:    map[iamKey]InstanceProfile{},
		imdsTokens:  map[string]time.Time{},
		calls:       map[string]int{},
		connections: map[string]int{},
	}
}

// A Request is what a client sent.
type Request struct {
	Time time.Time
	// Service is empty for a host that is not AWS's.
	Service string
	// Action is the Action parameter for STS, EC2 and IAM. Otherwise it is
	// GetRoleCredentials (SSO), CreateToken (OIDC), CreateOAuth2Token (sign-in),
	// ContainerCredentials, or for instance metadata IMDSToken or IMDSGet.
	Action string
	Method string
	Host   string
	URL    url.URL
	Header http.Header
	Body   []byte
	// Params holds the query and, if there is one, the form.
	Params url.Values
	// AccessKeyID and Region are what the signature claims, valid or not.
	AccessKeyID, Region string
}

// Requests returns the requests so far, in order of arrival. Given names of
// actions or services, it returns only theirs.
func (a *AWS) Requests(names ...string) []Request {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(a.requests), func(r Request) bool {
		return len(names) > 0 && !slices.Contains(names, r.Action) && !slices.Contains(names, r.Service)
	})
}

// Record turns the keeping of requests on, as it is at first, or off. Counting
// goes on either way.
func (a *AWS) Record(on bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.forget = !on
}

// Calls counts the requests for an action or a service, or all of them for "".
// Those that failed count too.
func (a *AWS) Calls(name string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.calls[name]
}

// Connections counts the tunnels that clients asked the proxy for, to one host.
// For "" it counts every connection to the loopback port, tunnel or not.
func (a *AWS) Connections(host string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.connections[host]
}

// ResetCounts forgets the requests, calls and connections so far.
func (a *AWS) ResetCounts() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.requests = nil
	clear(a.calls)
	clear(a.connections)
}

// RoundTrip answers a request in process. A host that is neither AWS's nor
// loopback fails as a name that does not resolve.
func (a *AWS) RoundTrip(r *http.Request) (*http.Response, error) {
	rep, err := a.serve(r)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		Status:     fmt.Sprintf("%d %s", rep.status, http.StatusText(rep.status)),
		StatusCode: rep.status,
		Proto:      "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header:        rep.header,
		Body:          io.NopCloser(bytes.NewReader(rep.body)),
		ContentLength: int64(len(rep.body)),
		Request:       r,
	}, nil
}

// ServeHTTP answers a request that arrived on a connection.
func (a *AWS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	rep, err := a.serve(r)
	if _, unknown := errors.AsType[*net.DNSError](err); unknown {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	for name, values := range rep.header {
		w.Header()[name] = values
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(rep.body)))
	w.WriteHeader(rep.status)
	w.Write(rep.body)
}

// A call is a request being answered.
type call struct {
	Request
	endpoint  endpoint
	signature signature
	id        string
	now       time.Time // by the service's clock, which a fault may skew
}

// serve returns an error where a real client would get no reply at all.
func (a *AWS) serve(r *http.Request) (reply, error) {
	c, err := a.receive(r)
	if err != nil {
		return reply{}, err
	}
	if c.Service == "" {
		return reply{}, &net.DNSError{Err: "no such host", Name: c.Host, IsNotFound: true}
	}
	rep, err := a.applyFaults(r.Context(), c)
	if err != nil {
		return reply{}, err
	}
	if rep.status == 0 {
		rep = a.answer(c)
	}
	rep.header.Set("Date", c.now.UTC().Format(http.TimeFormat))
	rep.header.Set("X-Amzn-Requestid", c.id)
	return rep, nil
}

// receive reads, classifies and records a request.
func (a *AWS) receive(r *http.Request) (*call, error) {
	c := &call{Request: Request{Time: time.Now(), Method: r.Method, Host: r.Host, URL: *r.URL, Header: r.Header}}
	if c.Host == "" {
		c.Host = r.URL.Host
	}
	if r.Body != nil && r.Body != http.NoBody {
		defer r.Body.Close()
		var err error
		c.Body, err = io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	c.Params = r.URL.Query()
	c.signature = parseSignature(c.Header, c.Params)
	c.AccessKeyID, c.Region = c.signature.accessKeyID, c.signature.region
	if hasForm(r.Header) {
		form, _ := url.ParseQuery(string(c.Body)) // what does not parse is missing, which the services refuse
		for name, values := range form {
			c.Params[name] = append(c.Params[name], values...)
		}
	}
	c.id = fmt.Sprintf("00000000-0000-4000-8000-%012x", a.serial.Add(1))
	c.endpoint = a.route(c)
	c.Service = c.endpoint.service
	c.Action = actionOf(c)

	a.mu.Lock()
	defer a.mu.Unlock()
	for _, name := range slices.Compact([]string{"", c.Service, c.Action}) {
		a.calls[name]++
	}
	if !a.forget {
		c.Header = c.Header.Clone()
		a.requests = append(a.requests, c.Request)
	}
	return c, nil
}

func actionOf(c *call) string {
	switch c.Service {
	case STS, EC2, IAM:
		if action := c.Params.Get("Action"); action != "" {
			return action
		}
		return "MissingAction"
	case SSO:
		return "GetRoleCredentials"
	case OIDC:
		return "CreateToken"
	case Signin:
		return "CreateOAuth2Token"
	case Container:
		return "ContainerCredentials"
	case IMDS:
		if c.URL.Path == imdsTokenPath {
			return "IMDSToken"
		}
		return "IMDSGet"
	}
	return ""
}

func (a *AWS) answer(c *call) reply {
	switch c.Service {
	case STS:
		return a.serveSTS(c)
	case EC2:
		return a.serveEC2(c)
	case IAM:
		return a.serveIAM(c)
	case SSO:
		return a.serveSSO(c)
	case OIDC:
		return a.serveOIDC(c)
	case Signin:
		return a.serveSignin(c)
	case Container:
		return a.serveContainer(c)
	}
	return a.serveIMDS(c)
}
