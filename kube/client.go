// Package kube is a small Kubernetes API client. It reads kubeconfigs and
// in-cluster settings, follows a collection as a series of whole snapshots,
// and gets, creates and patches single objects.
package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/buildinfo"
)

const (
	// callTimeout bounds every request but a watch.
	callTimeout = 30 * time.Second
	// maxReply bounds one object, page or event. A full ConfigMap holds
	// 1 MiB, which JSON escapes can make six times as long.
	maxReply = 16 << 20
	// maxErrorReply bounds the body of a refusal, which may reach a log.
	maxErrorReply = 16 << 10
)

// Config says where the API server is and how to log in to it. The zero value
// uses the service account of the pod that the program runs in.
type Config struct {
	// Kubeconfig is the path of a kubeconfig, which must exist.
	Kubeconfig string
	// DefaultKubeconfig makes an empty Kubeconfig stand for what kubectl
	// would read: the files in $KUBECONFIG, or else ~/.kube/config. If none
	// exists, it has no effect.
	DefaultKubeconfig bool
	// Context names a context in the kubeconfig. Empty means the current one.
	Context string
	// Master replaces the kubeconfig's server URL. With no kubeconfig it is
	// called without credentials.
	Master string
	// Transport, if set, is used in place of the transport built from the
	// kubeconfig's certificates and proxy. Bearer tokens are still sent.
	Transport http.RoundTripper
	// Logger may be nil, for no logs. Failed calls are returned, not logged.
	Logger *slog.Logger
}

// A Client calls one API server. It is safe for concurrent use.
type Client struct {
	server string // with no final slash
	login  *login
}

// New reads the files that cfg names. It uses no network and runs no plugin.
func New(cfg Config) (*Client, error) {
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	s, err := loadSettings(cfg)
	if err != nil {
		return nil, err
	}
	if cfg.Master != "" {
		s.server = cfg.Master
	}
	if !strings.Contains(s.server, "://") {
		s.server = "http://" + s.server // as kubectl reads it
	}
	u, err := url.Parse(s.server)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil || strings.ContainsAny(s.server, "?#") {
		// The text is withheld, since it may hold a password.
		return nil, errors.New("the API server's URL must look like https://HOST[:PORT][/PATH], with no user or query")
	}
	s.server = strings.TrimRight(u.String(), "/")
	if u.Scheme == "http" {
		cfg.Logger.Warn("the API server's URL is not https, so no credentials are sent and replies are not authenticated", "server", s.server)
		s.user = user{}
	}
	login, err := newLogin(s, cfg)
	if err != nil {
		return nil, err
	}
	return &Client{server: s.server, login: login}, nil
}

// Server returns the API server's URL.
func (c *Client) Server() string { return c.server }

// A Resource is a collection of objects, or one object in it.
type Resource struct {
	// Path is the collection's path, such as /api/v1/namespaces/NS/configmaps.
	Path string
	// Name picks one object. Get and the patches need it, and Create ignores
	// it. List and Watch then select by name, as a Role with resourceNames
	// requires; if it is empty they take the whole collection.
	Name string
}

// An Object is one stored version of an API object.
type Object struct {
	Name            string
	ResourceVersion string
	Created         time.Time
	// JSON is the object without metadata.annotations and
	// metadata.managedFields, which often outweigh all the rest.
	// Snapshots share these bytes, so do not change them.
	JSON json.RawMessage
}

// A StatusError is the API server's refusal of a request.
type StatusError struct {
	Code    int    // the HTTP status: 404 if absent, 409 for a conflict
	Message string // the reason, in the API server's words where it gave any
}

func (e *StatusError) Error() string { return fmt.Sprintf("%s (HTTP %d)", e.Message, e.Code) }

// Get returns the object that r names.
func (c *Client) Get(ctx context.Context, r Resource) (Object, error) {
	return c.callNamed(ctx, http.MethodGet, r, "", nil)
}

// Create adds object, given as JSON, to r's collection and returns what was stored.
func (c *Client) Create(ctx context.Context, r Resource, object []byte) (Object, error) {
	return c.callObject(ctx, http.MethodPost, r.Path, object)
}

// Patch applies a JSON merge patch to the object that r names and returns the
// result. A patch that holds metadata.resourceVersion fails with code 409 if
// the object has changed since that version.
func (c *Client) Patch(ctx context.Context, r Resource, patch []byte) (Object, error) {
	return c.callNamed(ctx, http.MethodPatch, r, "", patch)
}

// PatchStatus is [Client.Patch] for the object's status subresource.
func (c *Client) PatchStatus(ctx context.Context, r Resource, patch []byte) (Object, error) {
	return c.callNamed(ctx, http.MethodPatch, r, "/status", patch)
}

func (c *Client) callNamed(ctx context.Context, method string, r Resource, subresource string, body []byte) (Object, error) {
	if r.Name == "" || r.Name == "." || r.Name == ".." || strings.Contains(r.Name, "/") {
		return Object{}, fmt.Errorf("%q cannot be the name of an object in %s", r.Name, r.Path)
	}
	return c.callObject(ctx, method, r.Path+"/"+url.PathEscape(r.Name)+subresource, body)
}

func (c *Client) callObject(ctx context.Context, method, path string, body []byte) (Object, error) {
	var reply apiObject
	if err := c.call(ctx, method, path, body, &reply); err != nil {
		return Object{}, fmt.Errorf("%s %s%s: %w", method, c.server, path, err)
	}
	return Object(reply), nil
}

// call sends one request and decodes the whole reply.
func (c *Client) call(ctx context.Context, method, target string, body []byte, reply any) error {
	return c.send(ctx, callTimeout, method, target, body, func(resp *http.Response) error {
		data, err := io.ReadAll(&boundedReader{r: resp.Body})
		if err != nil {
			return err
		}
		if err := json.Unmarshal(data, reply); err != nil {
			return fmt.Errorf("the reply is not from a Kubernetes API server: %w", err)
		}
		return nil
	})
}

// send makes one request and, if it succeeds, passes the response to read.
// It calls the transport directly, so no redirect is ever followed.
func (c *Client) send(ctx context.Context, limit time.Duration, method, target string, body []byte, read func(*http.Response) error) error {
	// This comes before the time limit, since a plugin may wait for a person.
	token, transport, err := c.login.current(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the API server did not finish its reply within %v", limit))
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, c.server+target, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", buildinfo.UserAgent())
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	switch method {
	case http.MethodPost:
		req.Header.Set("Content-Type", "application/json")
	case http.MethodPatch:
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	resp, err := transport.RoundTrip(req)
	if err == nil {
		defer resp.Body.Close()
		if resp.StatusCode == http.StatusUnauthorized {
			c.login.refused.Store(true)
		}
		if resp.StatusCode/100 != 2 {
			data, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorReply))
			return refusal(resp.StatusCode, data)
		}
		err = read(resp)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// refusal explains a failed reply. Only the message of a Status object is
// kept: other bodies come from proxies, and may quote the request's headers.
func refusal(code int, body []byte) *StatusError {
	var status struct {
		Kind, Message string
		Code          int
		Details       struct{ Name string }
	}
	e := &StatusError{Code: code, Message: http.StatusText(code)}
	if json.Unmarshal(body, &status) == nil && status.Kind == "Status" {
		e.Message = strings.Join(strings.Fields(status.Message), " ")
		if code == http.StatusOK { // an error inside a watch
			e.Code = status.Code
		}
	}
	switch {
	case e.Code == http.StatusNotFound && status.Details.Name == "":
		e.Message = "the resource is not installed on this API server; if it is a custom resource, apply its CustomResourceDefinition"
	case e.Code == http.StatusUnauthorized:
		e.Message = "the API server did not accept the credentials; check that they are current and meant for this cluster"
	case e.Code/100 == 3:
		e.Message = "the reply is a redirect, which is not followed; check the API server's URL"
	}
	return e
}

var errTooLarge = errors.New("the reply is over the limit of 16 MiB")

// boundedReader fails once more than maxReply bytes have been read.
type boundedReader struct {
	r    io.Reader
	read int
}

func (b *boundedReader) Read(p []byte) (int, error) {
	n, err := b.r.Read(p)
	if b.read += n; b.read > maxReply {
		return 0, errTooLarge
	}
	return n, err
}

// apiObject decodes an Object from what the API server sends.
type apiObject Object

func (o *apiObject) UnmarshalJSON(data []byte) error {
	var fields, metadata map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	if json.Unmarshal(fields["metadata"], &metadata) != nil || metadata == nil {
		return errors.New("an object has no metadata")
	}
	delete(metadata, "annotations")
	delete(metadata, "managedFields")
	fields["metadata"], _ = json.Marshal(metadata) // valid JSON always encodes
	var known struct {
		Name, ResourceVersion string
		CreationTimestamp     time.Time
	}
	err := json.Unmarshal(fields["metadata"], &known)
	*o = apiObject{Name: known.Name, ResourceVersion: known.ResourceVersion, Created: known.CreationTimestamp}
	o.JSON, _ = json.Marshal(fields)
	return err
}
