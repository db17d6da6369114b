package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/kubetest"
)

func names(objects []Object) string {
	var list []string
	for _, o := range objects {
		list = append(list, o.Name)
	}
	return strings.Join(list, " ")
}

// A watcher records what Watch delivers.
type watcher struct {
	t *testing.T

	mu        sync.Mutex
	snapshots []string
	errs      []error
}

func watch(t *testing.T, transport http.RoundTripper, r Resource) *watcher {
	w := &watcher{t: t}
	go clientOf(t, transport).Watch(t.Context(), r, func(objects []Object) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.snapshots = append(w.snapshots, names(objects))
	}, func(err error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.errs = append(w.errs, err)
	})
	synctest.Wait()
	return w
}

// after lets time pass and returns what was delivered since the last call.
func (w *watcher) after(d time.Duration) (snapshots []string, errs []error) {
	time.Sleep(d)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	snapshots, errs = w.snapshots, w.errs
	w.snapshots, w.errs = nil, nil
	return snapshots, errs
}

// expect checks all that is delivered within d. An empty errText means no errors.
func (w *watcher) expect(d time.Duration, errText string, want ...string) {
	w.t.Helper()
	got, errs := w.after(d)
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		w.t.Errorf("got snapshots %q, want %q", got, want)
	}
	if err := errors.Join(errs...); errText != "" {
		wantError(w.t, err, errText)
	} else if err != nil {
		w.t.Errorf("unexpected error: %v", err)
	}
}

func TestWatchDeliversChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := kubetest.New(t)
		w := watch(t, api, mappings)
		w.expect(0, "", "")
		api.PutMapping("b", "arn", "user")
		api.PutMapping("a", "arn", "user")
		w.expect(settleTime, "", "a b")
		api.Delete(kubetest.Mappings, "b")
		w.expect(settleTime, "", "a")

		// A change just before the stream breaks is not held back.
		api.Delete(kubetest.Mappings, "a")
		synctest.Wait()
		api.SetDown(true)
		w.expect(0, "", "")
	})
}

func TestWatchCoalescesBursts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := kubetest.New(t)
		w := watch(t, api, mappings)
		w.after(0)
		for range 2000 {
			api.PutMapping("a", "arn", "user")
			time.Sleep(time.Millisecond)
		}
		if snapshots, _ := w.after(settleTime); len(snapshots) < 19 || len(snapshots) > 21 {
			t.Errorf("2 s of changes gave %d snapshots, want one every 100 ms", len(snapshots))
		}
	})
}

func TestWatchResumesFromBookmarksAndRelists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := kubetest.New(t)
		var versions []string
		var mu sync.Mutex
		w := watch(t, roundTripper(func(r *http.Request) (*http.Response, error) {
			mu.Lock()
			defer mu.Unlock()
			versions = append(versions, r.URL.Query().Get("resourceVersion"))
			return api.RoundTrip(r)
		}), awsAuth)
		api.Put(kubetest.ConfigMaps, `{"metadata":{"name":"unrelated"}}`)
		w.expect(shortSpan+longSpan-time.Second, "", "")
		mu.Lock()
		if got := fmt.Sprintf("%q", versions); got != `["" "1" "2"]` {
			t.Errorf("asked for versions %s, want a list, its version and the bookmark's", got)
		}
		mu.Unlock()
		w.expect(relistEvery, "", "")
	})
}

func TestWatchRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := kubetest.New(t)
		api.PutMapping("a", "arn", "user")
		api.PutMapping("b", "arn", "user")
		w := watch(t, api, mappings)
		w.expect(time.Minute, "", "a b")

		api.Expire()
		w.expect(minBackoff, "", "a b")
		api.DropWatches()
		w.expect(2*minBackoff, "", "a b")

		api.SetDown(true)
		api.Delete(kubetest.Mappings, "a")
		snapshots, errs := w.after(time.Hour)
		if n := len(errs); len(snapshots) > 0 || n < 3600/5 || n > 3600/2 {
			t.Errorf("an hour's outage gave %d snapshots and %d errors", len(snapshots), n)
		}
		api.SetDown(false)
		w.expect(maxBackoff, "", "b")

		api.Forbid("list", "watch")
		api.DropWatches()
		w.expect(time.Minute, "cannot list")
	})
}

func TestWatchFollowsInstallation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := kubetest.New(t)
		api.SetInstalled(false)
		w := watch(t, api, mappings)
		w.expect(time.Minute, "not installed")
		api.SetInstalled(true)
		api.PutMapping("a", "arn", "user")
		w.expect(maxBackoff, "", "a")

		api.SetDown(true)
		api.SetInstalled(false)
		w.expect(time.Minute, "refused")
		api.SetDown(false)
		w.expect(time.Minute, "not installed", "")
	})
}

func TestWatchKeepsCoreObjectsThroughAProxys404(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := kubetest.New(t)
		api.PutAWSAuth(nil)
		w := watch(t, roundTripper(func(r *http.Request) (*http.Response, error) {
			if api.Count("list") > 0 {
				return response(404, "default backend"), nil
			}
			return api.RoundTrip(r)
		}), awsAuth)
		w.expect(time.Minute, "HTTP 404", "aws-auth")
	})
}

// watchAnswers lists nothing, and answers each watch over HTTP/1.1 with body.
func watchAnswers(body func(context.Context) io.Reader) roundTripper {
	return func(r *http.Request) (*http.Response, error) {
		resp := response(200, `{"kind":"List","metadata":{"resourceVersion":"1"}}`)
		if r.URL.Query().Has("watch") {
			resp.ProtoMajor, resp.Body = 1, io.NopCloser(body(r.Context()))
		}
		return resp, nil
	}
}

func TestWatchNoticesAFrozenConnectionWithoutPings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		watches := 0
		w := watch(t, watchAnswers(func(ctx context.Context) io.Reader {
			r, w := io.Pipe()
			context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
			watches++
			if watches == 1 {
				time.AfterFunc(shortSpan, func() { w.Close() })
			}
			return r
		}), mappings)
		w.expect(shortSpan, "", "")
		w.expect(15*time.Second, "within 15s")
	})
}

func TestWatchOfBadStreams(t *testing.T) {
	const added = `{"type":"ADDED","object":{"metadata":{"name":"a","resourceVersion":"2"}}}`
	large := strings.Repeat(" ", maxReply/2) + added
	for _, tc := range []struct {
		name, body, err string
		snapshots       []string
	}{
		{
			name: "error",
			body: `{"type":"ERROR","object":{"kind":"Status","code":504,"message":"Too large"}}`,
			err:  "Too large (HTTP 504)",
		},
		{name: "cut short", body: added[:30], err: "unexpected EOF"},
		{name: "unknown type", body: strings.Replace(added, "ADDED", "MOVED", 1), err: "MOVED"},
		{name: "no version", body: `{"type":"BOOKMARK","object":{"metadata":{}}}`, err: "no resourceVersion"},
		{name: "huge event", body: `{"type":"` + strings.Repeat("x", maxReply), err: "limit of 16 MiB"},
		{name: "the limit is for each event", body: large + large + large, snapshots: []string{"a"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				body := func(context.Context) io.Reader { return strings.NewReader(tc.body) }
				w := watch(t, watchAnswers(body), mappings)
				w.expect(0, tc.err, append([]string{""}, tc.snapshots...)...)
			})
		})
	}
}
