package credentials

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/api"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/safefile"
)

const containerTimeout = 5 * time.Second

// containerURL is where ECS, EKS Pod Identity or a local agent serves
// credentials, or "".
func containerURL() string {
	if path := env("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"); path != "" {
		return "http://169.254.170.2" + path
	}
	return env("AWS_CONTAINER_CREDENTIALS_FULL_URI")
}

func (s *Session) container() (*hop, error) {
	u, err := url.Parse(containerURL())
	if err != nil || !isHTTP(u) {
		return nil, errors.New("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI must be a path, " +
			"and AWS_CONTAINER_CREDENTIALS_FULL_URI an http or https URL")
	}
	// The path is left out of the name: on ECS it is the secret.
	name := "the container endpoint at " + u.Host
	return s.remote(source{
		name: name,
		key:  func() string { return digest("container", u.String(), hostname()) },
		login: func() string {
			token, _ := containerToken() // fetch reports what is wrong
			return token
		},
		fetch: named(name, func(ctx context.Context) (grant, error) { return s.fetchContainer(ctx, u) }),
	}), nil
}

func (s *Session) fetchContainer(ctx context.Context, u *url.URL) (grant, error) {
	transport := s.transport
	if u.Scheme == "http" {
		err := checkContainerHost(ctx, u.Hostname())
		if err != nil {
			return grant{}, err
		}
		// Never through a proxy, which would see the token and the keys.
		transport = cmp.Or[http.RoundTripper](s.opts.Transport, &http.Transport{DisableKeepAlives: true})
	}
	token, err := containerToken()
	if err != nil {
		return grant{}, err
	}
	r := api.Request{Header: http.Header{"Accept": {"application/json"}}, Secrets: []string{token}}
	if token != "" {
		r.Header.Set("Authorization", token)
	}
	client := &api.Client{
		Service:     "container credentials",
		Endpoint:    u.String(),
		AlsoRetry:   tooManyRequests,
		QuoteAWS:    s.opts.ForCommand,
		MaxAttempts: s.endpoints.maxAttempts,
		Timeout:     containerTimeout,
		Transport:   transport,
		Logger:      s.log,
	}
	var reply struct {
		jsonKeys
		Expiration timestamp
	}
	err = callJSON(ctx, client, r, nil, &reply)
	if status(err) == http.StatusUnauthorized || status(err) == http.StatusForbidden {
		err = fmt.Errorf("%w; check AWS_CONTAINER_AUTHORIZATION_TOKEN or AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", err)
	}
	return grant{Credentials: reply.until(reply.Expiration.time), login: token}, err
}

// checkContainerHost keeps unencrypted tokens and keys on this machine.
func checkContainerHost(ctx context.Context, host string) error {
	ctx, cancel := context.WithTimeout(ctx, containerTimeout)
	defer cancel()
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for _, address := range addresses {
		address = address.Unmap()
		isAgent := slices.Contains([]string{"169.254.170.2", "169.254.170.23", "fd00:ec2::23"}, address.String())
		if !isAgent && !address.IsLoopback() {
			return fmt.Errorf("plain http is allowed only to loopback and to the ECS and EKS agents' addresses, "+
				"not to %s; use https", address)
		}
	}
	return err
}

// containerToken reads the file each time, because the kubelet replaces it.
func containerToken() (string, error) {
	where := "AWS_CONTAINER_AUTHORIZATION_TOKEN"
	token := os.Getenv(where)
	if file := env("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"); file != "" {
		data, err := safefile.ReadText(file)
		if err != nil {
			return "", fmt.Errorf("reading AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: %w", err)
		}
		where, token = file, string(data)
	}
	if strings.ContainsAny(token, "\r\n") {
		return "", fmt.Errorf("the authorization token in %s has a line break, which a header cannot carry; "+
			"remove it", where)
	}
	return token, nil
}

func tooManyRequests(e *api.Error) bool { return e.Status == http.StatusTooManyRequests }

// hostname goes into the cache keys of sources whose address is the same on
// every machine, in case machines share a home directory.
func hostname() string {
	name, _ := os.Hostname()
	return name
}
