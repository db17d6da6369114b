package api

import (
	"errors"
	"net/url"
	"os"
	"strings"
)

// Scrub makes the error of an HTTP call fit to print. It drops the URL, which
// is a credential when presigned, and the password of any proxy named in the
// environment. The cause stays visible to errors.Is and errors.As.
func Scrub(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	for {
		withURL, ok := errors.AsType[*url.Error](err)
		if !ok {
			break
		}
		text = strings.Replace(text, withURL.Error(), withURL.Err.Error(), 1)
		err = withURL.Err
	}
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"} {
		// Cut by hand: a proxy URL that does not parse is the likeliest to be quoted.
		proxy := os.Getenv(name)
		if _, rest, ok := strings.Cut(proxy, "://"); ok {
			proxy = rest
		}
		if at := strings.LastIndex(proxy, "@"); at >= 0 {
			_, password, _ := strings.Cut(proxy[:at], ":")
			decoded, _ := url.PathUnescape(password)
			text = redact(text, proxy[:at+1], password, decoded)
		}
	}
	return &scrubbedError{text: text, cause: err}
}

type scrubbedError struct {
	text  string
	cause error
}

func (e *scrubbedError) Error() string { return e.text }
func (e *scrubbedError) Unwrap() error { return e.cause }

// redact removes each secret from text, plain or escaped as in a URL. A very
// short one is passed over: it would match ordinary words, and so show itself.
func redact(text string, secrets ...string) string {
	for _, secret := range secrets {
		secret = strings.TrimSpace(secret)
		if len(secret) >= 4 {
			text = strings.NewReplacer(secret, "[redacted]", url.QueryEscape(secret), "[redacted]").Replace(text)
		}
	}
	return text
}
