package api

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/sigv4"
)

func newClient(service string) (*awstest.AWS, *Client) {
	aws := awstest.New()
	k := aws.Session("arn:aws:iam::111122223333:role/dev", "jo", 24*time.Hour)
	keys := sigv4.Credentials{
		AccessKeyID:     k.AccessKeyID,
		SecretAccessKey: k.SecretAccessKey,
		SessionToken:    k.SessionToken,
	}
	return aws, &Client{
		Service:     service,
		Region:      "eu-west-1",
		Endpoint:    "https://" + service + ".eu-west-1.amazonaws.com",
		Transport:   aws,
		Credentials: func(context.Context) (sigv4.Credentials, error) { return keys, nil },
	}
}

func query(ctx context.Context, c *Client) error {
	form := url.Values{"Action": {"GetCallerIdentity"}, "Version": {"2011-06-15"}}
	if c.Service == "ec2" {
		form = url.Values{"Action": {"DescribeInstances"}, "Version": {"2016-11-15"}}
	}
	return c.Query(ctx, form, new(struct{}))
}

func TestRetries(t *testing.T) {
	for _, c := range []struct {
		service  string
		fault    awstest.Fault
		attempts int
		want     string // in the error; empty for success
	}{
		{service: "sts", fault: awstest.Fault{Status: 500, Times: 2}, attempts: 3, want: ""},
		{service: "sts", fault: awstest.Fault{Throttle: true}, attempts: 3, want: "400 Throttling"},
		{
			service:  "ec2",
			fault:    awstest.Fault{Throttle: true},
			attempts: 3,
			want:     "503 RequestLimitExceeded (request ID ",
		},
		{service: "sts", fault: awstest.Fault{Code: "RequestTimeout"}, attempts: 3, want: "RequestTimeout"},
		{service: "sts", fault: awstest.Fault{Drop: true}, attempts: 3, want: "could not reach"},
		{service: "sts", fault: awstest.Fault{Stall: true}, attempts: 3, want: "no answer within 10s"},
		{
			service:  "sts",
			fault:    awstest.Fault{Status: 429, Body: []byte("slow down")},
			attempts: 1,
			want:     "429 Too Many Requests",
		},
		{
			service:  "sts",
			fault:    awstest.Fault{Status: 403, Code: "SignatureDoesNotMatch"},
			attempts: 1,
			want:     "secret access key",
		},
		{service: "sts", fault: awstest.Fault{Redirect: "/again"}, attempts: 1, want: "redirects are not followed"},
		{
			service:  "ec2",
			fault:    awstest.Fault{Body: []byte("<html/>")},
			attempts: 1,
			want:     "well-formed DescribeInstancesResponse",
		},
		{
			service:  "ec2",
			fault:    awstest.Fault{Body: []byte("<DescribeInstancesResponse><reservationSet>")},
			attempts: 1,
			want:     "well-formed",
		},
		{service: "ec2", fault: awstest.Fault{Body: []byte{}}, attempts: 1, want: "well-formed"},
		{service: "ec2", fault: awstest.Fault{Body: make([]byte, 16<<20+1)}, attempts: 1, want: "limit of 16 MiB"},
	} {
		synctest.Test(t, func(t *testing.T) {
			aws, client := newClient(c.service)
			aws.Inject(c.fault)
			hooked := 0
			client.BeforeAttempt = func(context.Context) error { hooked++; return nil }
			err := query(t.Context(), client)
			if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) ||
				aws.Calls("") != c.attempts || hooked != c.attempts {
				t.Errorf("got %v after %d calls and %d hooks, want %q after %d",
					err, aws.Calls(""), hooked, c.want, c.attempts)
			}
		})
	}
}

func TestWaitsAreBoundedAndJittered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		aws, client := newClient("sts")
		aws.Inject(awstest.Fault{Throttle: true})
		client.MaxAttempts = 100
		_ = query(t.Context(), client)
		waits, calls := map[time.Duration]bool{}, aws.Requests()
		for i := 1; i < len(calls); i++ {
			wait := calls[i].Time.Sub(calls[i-1].Time)
			waits[wait] = true
			if wait > maxBackoff {
				t.Errorf("waited %v", wait)
			}
		}
		if len(calls) != 100 || len(waits) < 90 {
			t.Errorf("%d calls with %d distinct waits", len(calls), len(waits))
		}

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		err := query(ctx, client)
		if err == nil || time.Since(start) != time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}

func TestSignaturesFollowAWSClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		aws, client := newClient("sts")
		for _, step := range []struct {
			skew  time.Duration
			calls int
		}{
			{skew: 10 * time.Minute, calls: 2},
			{skew: 10 * time.Minute, calls: 1},
			{skew: 0, calls: 2}, // our clock has been set right
			{skew: 0, calls: 1},
			{skew: -4 * time.Minute, calls: 1},
			{skew: -8 * time.Minute, calls: 1}, // a success teaches the time too
		} {
			aws.ClearFaults()
			aws.ResetCounts()
			aws.Inject(awstest.Fault{Skew: step.skew})
			err := query(t.Context(), client)
			if err != nil || aws.Calls("") != step.calls {
				t.Errorf("%+v: got %v after %d calls", step, err, aws.Calls(""))
			}
		}
	})
}

func TestClockTooFarOffForTokensIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		aws, client := newClient("sts")
		mend := aws.Inject(awstest.Fault{Skew: 20 * time.Minute})
		err := query(t.Context(), client)
		if !strings.HasSuffix(fmt.Sprint(err), "20 minutes behind AWS's; set the clock right") {
			t.Errorf("got %v", err)
		}
		mend()
		aws.ResetCounts()
		err = query(t.Context(), client)
		if err != nil || aws.Calls("") != 1 {
			t.Errorf("with the clock set right: %v after %d calls", err, aws.Calls(""))
		}

		// An unsigned call succeeds although no token made here would.
		var log strings.Builder
		client.Logger = slog.New(slog.NewTextHandler(&log, nil))
		aws.Inject(awstest.Fault{Skew: 20 * time.Minute, Body: []byte("<GetCallerIdentityResponse/>")})
		err = query(t.Context(), client)
		if err != nil || !strings.Contains(log.String(), "20 minutes behind") {
			t.Errorf("got %v and the log %q", err, &log)
		}
	})
}

func TestErrorsQuoteNoSecret(t *testing.T) {
	aws, client := newClient("sts")
	keys, _ := client.Credentials(t.Context())
	secrets := []string{keys.SessionToken, url.QueryEscape(keys.SessionToken), keys.SecretAccessKey}
	message := "User: jo\x7f\nis denied " + strings.Join(secrets, " ")
	for _, c := range []struct {
		code  string
		quote bool
		want  string
	}{
		{code: "AccessDenied", quote: true, want: ": User: jo  is denied [redacted] [redacted] [redacted]"},
		{code: "AccessDenied", quote: false, want: ")"},
		{code: "SignatureDoesNotMatch", quote: true, want: "); check the secret access key"},
	} {
		client.QuoteAWS = c.quote
		aws.ClearFaults()
		aws.Inject(awstest.Fault{Status: 403, Code: c.code, Message: message})
		err := query(t.Context(), client)
		if !strings.HasSuffix(fmt.Sprint(err), c.want) {
			t.Errorf("got %q, want it to end in %q", err, c.want)
		}
	}
}

func TestScrub(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://jo:p%40ss/SECRET@proxy:3128")
	wrap := func(cause error) error {
		return Scrub(fmt.Errorf("asking: %w",
			&url.Error{Op: "Get", URL: "https://sts/?X-Amz-Signature=SECRET", Err: cause}))
	}
	err := wrap(fmt.Errorf("proxy jo:p%%40ss/SECRET@proxy, p@ss/SECRET: %w", io.EOF))
	_, hasURL := errors.AsType[*url.Error](err)
	if hasURL || !errors.Is(err, io.EOF) || err.Error() != "asking: proxy [redacted]proxy, [redacted]: EOF" {
		t.Errorf("got %q", err)
	}
	if timeout, ok := errors.AsType[net.Error](wrap(os.ErrDeadlineExceeded)); !ok || !timeout.Timeout() {
		t.Error("a timeout is no longer one")
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](wrap(x509.UnknownAuthorityError{})); !ok {
		t.Error("a certificate error is no longer one")
	}
	if Scrub(nil) != nil {
		t.Error("nil became an error")
	}
}

func TestNewTransport(t *testing.T) {
	transport, err := NewTransport("")
	if err != nil || transport.TLSClientConfig.RootCAs != nil {
		t.Errorf("without a bundle: %v", err)
	}
	pem, err := os.ReadFile(awstest.Start(t).CAFile)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "ca.pem")
	for text, ok := range map[string]bool{
		"\uFEFF" + strings.ReplaceAll(string(pem), "\n", "\r\n"): true,
		http.StatusText(404): false,
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := NewTransport(path)
		if (err == nil) != ok {
			t.Errorf("with %.20q: %v", text, err)
		}
	}
}
