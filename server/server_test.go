package server_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/ec2"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
	"github.com/awsiamauthenticator/aws-iam-authenticator/kube"
	"github.com/awsiamauthenticator/aws-iam-authenticator/mapper"
	"github.com/awsiamauthenticator/aws-iam-authenticator/server"
	"github.com/awsiamauthenticator/aws-iam-authenticator/token"
)

const roles = "arn:aws:iam::111122223333:role/"

// A fixture is a server on loopback, with AWS in process.
type fixture struct {
	testing.TB
	aws             *awstest.AWS
	address, health string
	trust           *tls.Config
	client          *http.Client // speaks HTTP/2
	stop            func() error

	mu  sync.Mutex
	out bytes.Buffer
}

func start(t testing.TB, change func(*server.Config)) *fixture {
	f := &fixture{TB: t, aws: awstest.New()}
	c := server.Config{
		Verifier:         token.VerifierConfig{ClusterID: "c", Transport: f.aws},
		Mapper:           mapper.Config{ConfigFile: "../testdata/server/config.yaml", ReservedPrefixes: map[string][]string{mapper.MountedFile: {"reserved:"}}},
		EC2:              ec2.Config{Region: "us-east-1", Transport: f.aws},
		ScrubbedAccounts: []string{"999988887777"},
		Logger:           slog.New(slog.NewJSONHandler(f, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	if change != nil {
		change(&c)
	}
	s, err := server.New(c)
	check(err)
	webhook, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	health, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	cert, trust := newCertificate()
	f.address, f.health, f.trust = webhook.Addr().String(), health.Addr().String(), trust
	f.client = f.newClient(true)

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- s.Serve(ctx, cert, webhook, health) }()
	f.stop = sync.OnceValue(func() error { cancel(); return <-done })
	t.Cleanup(func() {
		f.client.CloseIdleConnections()
		if err := f.stop(); err != nil {
			t.Error(err)
		}
		if log := f.log(); strings.Contains(log, "k8s-aws-v1.aHR0") || strings.Contains(log, "panic") {
			t.Errorf("a token or a panic in the log:\n%s", log)
		}
	})
	f.log() // start-up is not about a review
	return f
}

func (f *fixture) newClient(http2 bool) *http.Client {
	return &http.Client{Timeout: harness.Patience, Transport: &http.Transport{TLSClientConfig: f.trust.Clone(), ForceAttemptHTTP2: http2}}
}

func (f *fixture) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.out.Write(line)
}

// log returns what has been logged since the last call.
func (f *fixture) log() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.out.Reset()
	if strings.Contains(f.out.String(), awstest.Secret) {
		f.Errorf("a secret in the log:\n%s", &f.out)
	}
	return f.out.String()
}

func (f *fixture) login(role, session string) awstest.Login {
	return awstest.Login{Keys: f.aws.Session(role, session, time.Hour), ClusterID: "c"}
}

func reviewOf(bearer string) string {
	return `{"kind":"TokenReview","apiVersion":"authentication.k8s.io/v1","spec":{"token":"` + bearer + `","audiences":["vault"]}}`
}

func (f *fixture) read(response *http.Response, err error) (int, string) {
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	if response.Header.Get("Retry-After") != "" {
		f.Error("Retry-After makes kube-apiserver retry for 30 seconds")
	}
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func (f *fixture) post(body string) (int, string) {
	return f.read(f.client.Post("https://"+f.address+"/authenticate?timeout=30s", "application/json", strings.NewReader(body)))
}

func (f *fixture) get(path string) (int, string) {
	return f.read(f.client.Get("https://" + f.address + path))
}

func (f *fixture) metric(series string) float64 {
	_, page := f.get("/metrics")
	_, rest, _ := strings.Cut(page, "\naws_iam_authenticator_"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, _ := strconv.ParseFloat(text, 64)
	return value
}

func (f *fixture) await(series string, want float64) {
	f.Helper()
	harness.Eventually(f, func() error {
		if got := f.metric(series); got != want {
			return fmt.Errorf("%s is %v, want %v", series, got, want)
		}
		return nil
	})
}

func wantText(t testing.TB, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("want %s in\n%s", text, got)
		}
	}
}

func TestGrant(t *testing.T) {
	f := start(t, nil)
	login := f.login(roles+"Admin", "al@x")
	id, _, _ := strings.Cut(login.Keys.UserID, ":")
	fill := strings.NewReplacer("$ID", id, "$KEY", login.Keys.AccessKeyID, "$ARN", login.Keys.ARN, "$ROLE", roles+"Admin").Replace
	for version, client := range map[string]*http.Client{"v1": f.client, "v1beta1": f.newClient(false)} {
		status, body := f.read(client.Post("https://"+f.address+"/authenticate", "", strings.NewReader(strings.Replace(reviewOf(login.Token()), "/v1", "/"+version, 1))))
		want := fill(`{"kind":"TokenReview","apiVersion":"authentication.k8s.io/` + version + `","metadata":{},"spec":{},"status":{"authenticated":true,` +
			`"user":{"username":"admin:al-x","uid":"aws-iam-authenticator:111122223333:$ID","groups":["system:masters","dev"],` +
			`"extra":{"accessKeyId":["$KEY"],"arn":["$ARN"],"canonicalArn":["$ROLE"],"principalId":["$ID"],"sessionName":["al@x"],` +
			`"sigs.k8s.io/aws-iam-authenticator/principalId":["$ID"]}}}}` + "\n")
		if status != 200 || body != want {
			t.Errorf("got %d %swant %s", status, body, want)
		}
	}
	wantText(t, f.log(),
		fill(`"msg":"STS response","accesskeyid":"$KEY","arn":"$ARN","accountid":"111122223333","userid":"$ID","session":"al@x","stsendpoint":"sts.us-east-1.amazonaws.com","client":"127.0.0.1:`),
		fill(`"msg":"access granted","arn":"$ROLE","username":"admin:al-x","uid":"aws-iam-authenticator:111122223333:$ID","groups":["system:masters","dev"],`),
		`config.yaml:7","client":`, `"method":"POST","path":"/authenticate"}`)
	f.await(`authenticate_latency_seconds_count{result="success"}`, 2)
	f.await(`sts_responses_total{ResponseCode="200",StsRegion="us-east-1"}`, 2)
}

func TestRefusals(t *testing.T) {
	f := start(t, nil)
	f.aws.Setenv(t, f.aws.User("arn:aws:iam::111122223333:user/server").Env()...)
	good := reviewOf(f.login(roles+"Admin", "al").Token())
	node := func(id string) string { return reviewOf(f.login(roles+"Node", id).Token()) }
	for _, c := range []struct {
		name, body  string
		fault       awstest.Fault
		status      int
		result, log string
	}{
		{"not JSON", "token=" + awstest.Secret, awstest.Fault{}, 400, "malformed_request", "could not parse request body"},
		{"text after it", good + "x", awstest.Fault{}, 400, "malformed_request", "TokenReview"},
		{"other kind", strings.Replace(good, "TokenReview", "Pod", 1), awstest.Fault{}, 400, "malformed_request", "TokenReview"},
		{"other version", strings.Replace(good, "/v1", "/v2", 1), awstest.Fault{}, 400, "malformed_request", "TokenReview"},
		{"too large", fmt.Sprintf("%65537s", good), awstest.Fault{}, 413, "malformed_request", "64 KiB"},
		{"no token", "{}", awstest.Fault{}, 403, "invalid_token", `"level":"DEBUG","msg":"access denied"`},
		{"another's token", reviewOf(awstest.Secret), awstest.Fault{}, 403, "invalid_token", `"level":"DEBUG","msg":"access denied"`},
		{"invalid token", reviewOf("k8s-aws-v1." + awstest.Secret), awstest.Fault{}, 403, "invalid_token", `"level":"WARN","msg":"access denied"`},
		{"STS refuses", good, awstest.Fault{Status: 403, Code: "ExpiredToken", Message: awstest.Secret}, 403, "sts_error", "ExpiredToken"},
		{"STS throttles", good, awstest.Fault{Throttle: true}, 429, "sts_throttling", "Throttling"},
		{"STS fails", good, awstest.Fault{Status: 500}, 503, "sts_error", "answered 500"},
		{"STS hangs up", good, awstest.Fault{Drop: true}, 503, "sts_error", "could not reach"},
		{"unmapped", reviewOf(f.login(roles+"Other", "al").Token()), awstest.Fault{}, 403, "uknown_user", `"msg":"access denied","arn":"` + roles + `Other","error":`},
		{"not an instance", node("al"), awstest.Fault{}, 403, "uknown_user", "access denied"},
		{"unknown instance", node("i-00000001"), awstest.Fault{}, 403, "uknown_user", "no such instance"},
		{"EC2 refuses", node("i-00000002"), awstest.Fault{Service: awstest.EC2, Status: 403, Code: "UnauthorizedOperation"}, 503, "unavailable", "UnauthorizedOperation"},
	} {
		series := `authenticate_latency_seconds_count{result="` + c.result + `"}`
		before, clear := f.metric(series), f.aws.Inject(c.fault)
		status, body := f.post(c.body)
		clear()
		if status != c.status || f.metric(series) != before+1 {
			t.Errorf("%s: got %d %s, want %d counted as %s", c.name, status, body, c.status, c.result)
		}
		var reply struct{ Status harness.Review }
		if c.result != "malformed_request" && (json.Unmarshal([]byte(body), &reply) != nil || reply.Status.Authenticated || reply.Status.Error == "") ||
			strings.Contains(body, "arn:") || strings.Contains(body, awstest.Secret) {
			t.Errorf("%s: the reply is %s", c.name, body)
		}
		wantText(t, f.log(), c.log)
	}
	if status, _ := f.get("/authenticate"); status != 405 {
		t.Errorf("GET gives %d", status)
	}
	if status, body := f.post(fmt.Sprintf("%65536s", good)); status != 200 {
		t.Errorf("the largest body gives %d %s", status, body)
	}
	f.await(`sts_throttling_total{StsRegion="us-east-1"}`, 1)
	f.await(`sts_connection_failures_total{StsRegion="us-east-1"}`, 2)
	f.await("ec2_describe_instances_calls_total", 2)
}

func TestScrubbedAccount(t *testing.T) {
	f := start(t, nil)
	for role, want := range map[string]struct {
		status     int
		reply, log string
	}{
		"Hidden":         {200, `"uid":"aws-iam-authenticator:administrative:u:999988887777"`, `"groups":["[scrubbed]","plain"]`},
		"HiddenNameless": {200, `"username":"arn:aws:iam::999988887777:role/HiddenNameless"`, `"uid":"aws-iam-authenticator:administrative:[scrubbed]"`},
		"HiddenPinned":   {403, "", "access denied"},
		"HiddenReserved": {403, "", "must not begin with"},
		"HiddenUnmapped": {403, "", "not mapped"},
	} {
		login := f.login("arn:aws:iam::999988887777:role/"+role, "al")
		status, body := f.post(reviewOf(login.Token()))
		if status != want.status || strings.Contains(body, "extra") {
			t.Errorf("%s: got %d %s", role, status, body)
		}
		log := f.log()
		wantText(t, body, want.reply)
		wantText(t, log, want.log)
		for _, secret := range []string{"999988887777", "Hidden", login.Keys.AccessKeyID, login.Keys.UserID[:15]} {
			if strings.Contains(log, secret) {
				t.Errorf("%s: the log shows %s:\n%s", role, secret, log)
			}
		}
	}
}

func TestBackendThatNeverLoads(t *testing.T) {
	f := start(t, func(c *server.Config) {
		c.Mapper.Backends = []string{mapper.EKSConfigMap, mapper.MountedFile}
		c.Mapper.Kube = kube.Config{Master: "https://kubernetes.invalid", Transport: c.Verifier.Transport}
	})
	for role, want := range map[string]int{"Admin": 200, "Other": 503} {
		if status, body := f.post(reviewOf(f.login(roles+role, "al").Token())); status != want {
			t.Errorf("%s: got %d %s", role, status, body)
		}
	}
	for url, want := range map[string]string{
		"http://" + f.health + "/readyz":    "503 not loaded yet: EKSConfigMap\n",
		"http://" + f.health + "/healthz":   "200 ok",
		"http://" + f.health + "/metrics":   "200 ok",
		"https://" + f.address + "/healthz": "200 ok",
		"https://" + f.address + "/other":   "404 404 page not found\n",
	} {
		if status, body := f.read(f.client.Get(url)); fmt.Sprint(status, " ", body) != want {
			t.Errorf("%s: got %d %s", url, status, body)
		}
	}
	if f.metric("configmap_watch_failures_total") < 1 || f.metric(`backend_rules{backend="MountedFile"}`) != 7 ||
		f.metric(`backend_last_load_timestamp_seconds{backend="EKSConfigMap"}`) != 0 {
		_, page := f.get("/metrics")
		t.Error(page)
	}
}

func TestFailuresOutlastTheirBackend(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) string {
		check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
	f := start(t, func(c *server.Config) {
		c.Mapper.Backends = []string{mapper.DynamicFile}
		c.Mapper.DynamicFile, c.Mapper.BackendModeFile = write("rules", "{}"), filepath.Join(dir, "mode")
	})
	f.await("dynamic_file_only", 1)
	write("rules", "{ broken")
	f.await("dynamicfile_failures_total", 1)
	write("mode", fmt.Sprintf(`{"backendMode":"MountedFile","LastUpdatedDateTime":"%d"}`, time.Now().Unix()))
	f.await(`dynamic_e2e_latency_seconds_count{type="dynamic_backend_mode"}`, 1)
	f.await("dynamic_file_enabled", 0)
	f.await("dynamicfile_failures_total", 1)
}

func TestInventedRegionsLeaveRoomForRealOnes(t *testing.T) {
	f := start(t, nil)
	login := f.login(roles+"Admin", "al")
	var wg sync.WaitGroup
	for _, fault := range []awstest.Fault{{Drop: true}, {Status: 403}} {
		clear := f.aws.Inject(fault)
		for i := range 100 {
			login.Host = fmt.Sprintf("sts.us-x-%d.amazonaws.com", i)
			body := reviewOf(login.Token())
			wg.Go(func() { f.post(body) })
		}
		wg.Wait()
		clear()
	}
	login.Host = "sts.eu-west-1.amazonaws.com"
	f.post(reviewOf(login.Token()))
	_, page := f.get("/metrics")
	wantText(t, page, `sts_responses_total{ResponseCode="200",StsRegion="eu-west-1"} 1`, `sts_connection_failures_total{StsRegion="other"}`)
	if n := strings.Count(page, "us-x-"); n > 80 {
		t.Errorf("%d series for invented regions", n)
	}
}

// BenchmarkReview counts the client and the local AWS too.
func BenchmarkReview(b *testing.B) {
	f := start(b, func(c *server.Config) { c.Logger = slog.New(slog.NewTextHandler(io.Discard, nil)) })
	f.aws.Record(false)
	body := reviewOf(f.login(roles+"Admin", "al").Token())
	b.ReportAllocs()
	for b.Loop() {
		if status, reply := f.post(body); status != 200 {
			b.Fatal(status, reply)
		}
	}
}
