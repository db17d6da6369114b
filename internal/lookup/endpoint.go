package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/api"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/arn"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/credentials"
	"github.com/awsiamauthenticator/aws-iam-authenticator/sigv4"
)

const (
	// stepTimeout bounds getting credentials, and an action with its pages and retries.
	stepTimeout = 15 * time.Second
	// attemptTimeout leaves a step time to try again after a dead connection.
	attemptTimeout = 6 * time.Second
)

// An endpoint is one service in one account and region. Each has credentials
// of its own, with the role assumed through that region's STS, so that it
// depends on no other region.
type endpoint struct {
	owner   *Client
	service string // ec2 or iam
	region  string // empty if it is still to be found
	role    role
	limiter *limiter

	connecting chan struct{} // full while someone is in connect
	// The clients are nil until ready has succeeded, and do not change after.
	// retrying repeats a request that fails, and once does not.
	retrying, once *api.Client
}

// A role is assumed with the server's own credentials. The zero role stands
// for those credentials themselves.
type role struct{ arn, externalID string }

func (c *Client) newEndpoint(service, region string, as role, l *limiter) *endpoint {
	return &endpoint{
		owner: c, service: service, region: region, role: as, limiter: l,
		connecting: make(chan struct{}, 1),
	}
}

func (e *endpoint) String() string {
	if e.service == "iam" || e.region == "" {
		return strings.ToUpper(e.service)
	}
	return strings.ToUpper(e.service) + " in " + e.region
}

// An api.Client calls our hooks before and after each attempt, with only the
// request's context. These are the keys of what the hooks find in it.
type (
	// tokenKey has an *atomic.Bool. It is true while the request holds a token of
	// the rate limit that was taken for it beforehand, and is still unspent.
	tokenKey struct{}
	// actionKey has the action's name, such as iam:GetUser.
	actionKey struct{}
)

// ready returns when a request can go out at once: it has credentials, and a
// token that the context carries. A failure costs a token too, which paces the
// tries at a broken source of credentials.
func (e *endpoint) ready() (context.Context, error) {
	ctx, cancel := context.WithTimeout(context.Background(), stepTimeout)
	defer cancel()
	connectErr := e.connect(ctx)
	ctx, limitErr := e.withToken(ctx)
	return context.WithoutCancel(ctx), cmp.Or(connectErr, limitErr)
}

// connect makes the clients if there are none, and sees that they have credentials.
func (e *endpoint) connect(ctx context.Context) error {
	e.connecting <- struct{}{}
	defer func() { <-e.connecting }()
	if e.retrying != nil {
		_, err := e.retrying.Credentials(ctx)
		return err
	}
	session, err := e.loadSession()
	if err != nil {
		return err
	}
	retrying, err := e.newClient(ctx, session)
	if err != nil {
		session.Close()
		return err
	}
	once, err := e.newClient(ctx, session)
	if err != nil {
		session.Close()
		return err
	}
	once.MaxAttempts = 1
	e.retrying, e.once = retrying, once
	return nil
}

func (e *endpoint) loadSession() (*credentials.Session, error) {
	config := &e.owner.config
	options := credentials.Options{
		Region: e.region, RoleARN: e.role.arn, ExternalID: e.role.externalID,
		Transport: config.Transport, Logger: config.Logger,
	}
	if source := config.SourceARN; source != "" && e.role.arn != "" {
		account := arn.AccountOf(source)
		if account == "" {
			return nil, fmt.Errorf("the source ARN %q is not an ARN with an account ID; correct sourceARN", source)
		}
		options.RoleHeader = http.Header{"X-Amz-Source-Arn": {source}, "X-Amz-Source-Account": {account}}
	}
	return credentials.Load(options)
}

// newClient returns a client that has credentials, keeps to the rate limit and counts.
func (e *endpoint) newClient(ctx context.Context, session *credentials.Session) (*api.Client, error) {
	client, err := session.Client(ctx, e.service)
	if err != nil {
		return nil, err
	}
	client.Timeout = attemptTimeout
	client.Credentials = func(ctx context.Context) (sigv4.Credentials, error) {
		keys, err := session.Credentials(ctx)
		if e.role.arn != "" {
			err = nameMissingPermission(AssumeRole, err)
		}
		return keys, err
	}
	client.BeforeAttempt = e.beforeAttempt
	client.AfterAttempt = func(ctx context.Context, status int) {
		action := ctx.Value(actionKey{}).(string)
		e.owner.counters.addResponse(Response{Action: action, Region: client.Region, Status: status})
	}
	_, err = client.Credentials(ctx)
	return client, err
}

func (e *endpoint) beforeAttempt(ctx context.Context) error {
	err := e.takeToken(ctx)
	if err == nil {
		e.owner.counters.addRequest(ctx.Value(actionKey{}).(string))
	}
	return err
}

var errRateLimit = errors.New("the rate limit allows no request in time")

// takeToken spends the token that ctx carries, or else waits for one.
func (e *endpoint) takeToken(ctx context.Context) error {
	if unspent, ok := ctx.Value(tokenKey{}).(*atomic.Bool); ok {
		wasUnspent := unspent.Swap(false)
		if wasUnspent {
			return nil
		}
	}
	if e.limiter.wait(ctx) {
		return nil
	}
	if e.service == "ec2" {
		return fmt.Errorf("%w; raise the qps limit for DescribeInstances", errRateLimit)
	}
	return errRateLimit
}

// withToken takes a token, and returns a context that carries it to the next request.
func (e *endpoint) withToken(ctx context.Context) (context.Context, error) {
	err := e.takeToken(ctx)
	unspent := new(atomic.Bool)
	unspent.Store(err == nil)
	return context.WithValue(ctx, tokenKey{}, unspent), err
}

// call sends an action, such as iam:GetUser, through one of an endpoint's
// clients. It decodes the XML of the answer into reply.
func call(ctx context.Context, client *api.Client, action string, form url.Values, reply any) error {
	service, name, _ := strings.Cut(action, ":")
	form.Set("Action", name)
	form.Set("Version", "2010-05-08")
	if service == "ec2" {
		form.Set("Version", "2016-11-15")
	}
	err := client.Query(context.WithValue(ctx, actionKey{}, action), form, reply)
	return nameMissingPermission(action, err)
}
