package awstest

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const (
	admin  = "arn:aws:iam::111122223333:user/admin"
	deploy = "arn:aws:iam::111122223333:role/ci/deploy"
)

// newRequest takes headers as names and values in turn.
func newRequest(method, url, body string, headers ...string) *http.Request {
	r := must(http.NewRequest(method, url, strings.NewReader(body)))
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	return r
}

func send(t testing.TB, transport http.RoundTripper, r *http.Request) (int, string) {
	t.Helper()
	resp, err := transport.RoundTrip(r)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	return resp.StatusCode, string(must(io.ReadAll(resp.Body)))
}

func verify(t testing.TB, transport http.RoundTripper, presigned string) (int, string) {
	t.Helper()
	return send(t, transport, newRequest("GET", presigned, "", "X-K8s-Aws-Id", "c", "Accept", "application/json"))
}

func expect(t *testing.T, status int, body string, wantStatus int, want string) {
	t.Helper()
	if status != wantStatus || !strings.Contains(body, want) {
		t.Errorf("got %d %s\nwant %d with %q", status, body, wantStatus, want)
	}
}

func TestFaultReplies(t *testing.T) {
	for want, c := range map[string]struct {
		fault  Fault
		status int
	}{
		"Throttling":         {fault: Fault{Throttle: true}, status: 400},
		"ServiceUnavailable": {fault: Fault{Status: 503, Code: "ServiceUnavailable"}, status: 503},
		"nonsense":           {fault: Fault{Body: []byte("nonsense")}, status: 200},
		"":                   {fault: Fault{Redirect: "https://sts.amazonaws.com/"}, status: 302},
		"Signature expired":  {fault: Fault{Skew: time.Hour}, status: 403},
		admin:                {fault: Fault{Host: "sts.amazonaws.com", Drop: true}, status: 200},
	} {
		a := New()
		presigned := Login{Keys: a.User(admin), ClusterID: "c"}.URL()
		c.fault.After, c.fault.Times = 1, 2
		a.Inject(c.fault)
		a.Inject(Fault{Service: EC2, Drop: true})
		for _, faulty := range []bool{false, true, true, false} {
			status, body := verify(t, a, presigned)
			if faulty {
				expect(t, status, body, c.status, want)
			} else {
				expect(t, status, body, 200, admin)
			}
		}
	}
}

func TestLatencyAndStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, start := New(), time.Now()
		presigned := Login{Keys: a.User(admin), ClusterID: "c"}.URL()
		a.Inject(Fault{Latency: time.Second})
		time.AfterFunc(time.Minute, a.Inject(Fault{Stall: true}))

		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		_, err := a.RoundTrip(newRequest("GET", presigned, "").WithContext(ctx))
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a stalled request gave %v", err)
		}
		for _, want := range []time.Duration{time.Minute, time.Minute + time.Second} {
			status, _ := verify(t, a, presigned)
			if status != 200 || time.Since(start) != want {
				t.Errorf("%d after %v, want 200 after %v", status, time.Since(start), want)
			}
		}
	})
}

func TestProxy(t *testing.T) {
	a := Start(t)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(a.CAFile)))
	transport := &http.Transport{
		Proxy:           http.ProxyURL(must(url.Parse(a.URL))),
		TLSClientConfig: &tls.Config{RootCAs: roots},
	}
	defer transport.CloseIdleConnections()
	keys := a.User(admin)
	presigned := Login{Keys: keys, ClusterID: "c", Host: "sts.amazonaws.com"}.URL()

	for range 3 {
		status, body := verify(t, transport, presigned)
		expect(t, status, body, 200, admin)
	}
	got := []int{a.Calls("GetCallerIdentity"), a.Calls(STS), a.Connections("sts.amazonaws.com"), a.Connections("")}
	if !slices.Equal(got, []int{3, 3, 1, 1}) {
		t.Errorf("calls and connections = %v", got)
	}
	a.Record(false)
	a.Inject(Fault{Drop: true})
	_, err := transport.RoundTrip(newRequest("GET", presigned, ""))
	if err == nil {
		t.Error("a dropped request was answered")
	}
	if got := a.Requests(STS); len(got) != 3 || got[0].AccessKeyID != keys.AccessKeyID || got[0].Region != "us-east-1" {
		t.Errorf("recorded %+v", got)
	}
	_, err = transport.RoundTrip(newRequest("GET", "https://unknown.invalid/", ""))
	if err == nil || a.Connections("unknown.invalid") != 1 {
		t.Errorf("a tunnel to an unknown host gave %v", err)
	}
	a.Close()
	if _, err := os.Stat(a.CAFile); err == nil {
		t.Error("Close left the CA file")
	}
}

func TestEnvironmentIsClean(t *testing.T) {
	for _, name := range []string{"AWS_PROFILE", "https_proxy", "KUBECONFIG", "HOME"} {
		t.Setenv(name, "inherited")
	}
	a := New()
	child := a.Env("/home/scratch", "AWS_REGION=eu-west-1")
	home := a.Setenv(t, "AWS_REGION=eu-west-1")
	for home, env := range map[string][]string{"/home/scratch": child, home: os.Environ()} {
		if text := strings.Join(env, "\n"); strings.Contains(text, "=inherited") {
			t.Error("an inherited variable is left")
		}
		for _, want := range []string{
			"HOME=" + home, "AWS_REGION=eu-west-1", "HTTPS_PROXY=" + a.URL,
			"AWS_EC2_METADATA_SERVICE_ENDPOINT=" + a.URL,
		} {
			if !slices.Contains(env, want) {
				t.Errorf("no %s", want)
			}
		}
	}
}
