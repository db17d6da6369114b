package cli_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

func TestMain(m *testing.M) {
	defer harness.Cleanup()
	m.Run()
}

const webhookConfig = `clusterID: c
server:
  mapUsers:
    - {userARN: "arn:aws:iam::111122223333:user/ops", username: ops, groups: [dev]}
`

// webhookOptions returns what starts a server, and a token that it accepts.
func webhookOptions(t *testing.T) (harness.ServerOptions, *awstest.AWS, string) {
	aws := awstest.Start(t)
	bearer := awstest.Login{Keys: aws.User("arn:aws:iam::111122223333:user/ops"), ClusterID: "c"}.Token()
	return harness.ServerOptions{Dir: t.TempDir(), Config: webhookConfig, Env: aws.Env(t.TempDir())}, aws, bearer
}

func expectLogin(t *testing.T, s *harness.Server, bearer string) {
	t.Helper()
	if review, err := s.Review(bearer); err != nil || review.User.Username != "ops" {
		t.Errorf("got %+v, %v", review, err)
	}
}

func fileText(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestServerLogsInAndKeepsItsState(t *testing.T) {
	options, _, bearer := webhookOptions(t)
	first := harness.Serve(t, options)
	expectLogin(t, first, bearer)
	cert := fileText(t, first.StateDir, "cert.pem")
	expect(t, harness.Result{Stdout: fileText(t, first.Kubeconfig), Stderr: first.Log()}, 0,
		base64.StdEncoding.EncodeToString([]byte(cert)), fmt.Sprintf("https://localhost:%d/authenticate", first.Port),
		`level=info msg="access granted"`, "version=")
	first.Stop()

	os.Remove(first.Kubeconfig)
	options.Args = []string{"--kubeconfig-pregenerated"}
	second := harness.Serve(t, options)
	expectLogin(t, second, bearer)
	if _, err := os.Stat(second.Kubeconfig); err == nil || fileText(t, second.StateDir, "cert.pem") != cert {
		t.Error("the second start wrote a kubeconfig or a certificate")
	}

	options.Dir = t.TempDir() // as if the state directory had not been mounted
	expect(t, harness.Result{Stderr: harness.Serve(t, options).Log()}, 0, "will not trust a new certificate")
}

func TestServerUsesAnRSAPair(t *testing.T) {
	options, _, bearer := webhookOptions(t)
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	template := &x509.Certificate{
		NotAfter:    time.Now().Add(time.Hour),
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	dir := filepath.Join(options.Dir, "state")
	err = errors.Join(err, os.Mkdir(dir, 0o755),
		os.WriteFile(filepath.Join(dir, "cert.pem"), cert, 0o644),
		os.WriteFile(filepath.Join(dir, "key.pem"), keyPEM, 0o600))
	if err != nil {
		t.Fatal(err)
	}
	expectLogin(t, harness.Serve(t, options), bearer)
	if fileText(t, dir, "cert.pem") != string(cert) {
		t.Error("the certificate was replaced")
	}
}

func TestServerFinishesReviewsOnSIGTERM(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("there is no SIGTERM to send")
	}
	options, aws, bearer := webhookOptions(t)
	s := harness.Serve(t, options)
	release, answered := aws.Inject(awstest.Fault{Stall: true}), make(chan struct{})
	go func() {
		defer close(answered)
		expectLogin(t, s, bearer)
	}()
	harness.Eventually(t, func() error {
		if aws.Calls(awstest.STS) == 0 {
			return errors.New("STS has not been asked")
		}
		return nil
	})
	if err := errors.Join(s.Signal(syscall.SIGTERM), s.WaitLog(`msg="shutting down" reviews=1`)); err != nil {
		t.Error(err)
	}
	release()
	<-answered
	if state := s.Wait(); state.ExitCode() != 0 {
		t.Errorf("the server ended with %v", state)
	}
}

func TestServerStartUpErrors(t *testing.T) {
	awstest.New().Setenv(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for want, args := range map[string][]string{
		"cluster ID":             {"-i="},
		"unknown partition":      {"--partition=aws-moon"},
		"Database":               {"--backend-mode=Database"},
		"dynamicfilepath":        {"--backend-mode=DynamicFile"},
		"65535":                  {"--port=65536"},
		"leave out any scheme":   {"--address=127.0.0.1:80"},
		"no other server":        {fmt.Sprint("--port=", taken.Addr().(*net.TCPAddr).Port)},
		"with --health-address":  {"--health-address", taken.Addr().String()},
		"with --metrics-address": {"--metrics-address", taken.Addr().String()},
		"has no port":            {"--metrics-address=21364"},
		"bad.yaml:2":             {"-c", tempFile(t, "bad.yaml", "server:\n  mapRoles: [{roleARN: nonsense}]\n")},
		"key.pem is missing":     {"--state-dir", filepath.Dir(tempFile(t, "cert.pem", "x"))},
	} {
		dir := t.TempDir()
		base := []string{
			"server", "-i=c", "--port=0", "--health-address=",
			"--state-dir", dir, "--generate-kubeconfig", filepath.Join(dir, "k"),
		}
		expect(t, run(t, "", append(base, args...)...), 1, want)
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			t.Errorf("%v left %v", args, entries)
		}
	}
}

func TestInit(t *testing.T) {
	awstest.New().Setenv(t)
	t.Chdir(t.TempDir())
	expect(t, run(t, "", "init"), 1, "cluster ID")
	expect(t, run(t, "", "init", "-i=c", "--hostname=https://x"), 1, "not a host name")
	expect(t, run(t, "", "init", "-i=c", "--hostname=auth.example.com"), 0,
		"copy key.pem to ", "--authentication-token-webhook-config-file=")
	cert := fileText(t, "cert.pem")
	expect(t, harness.Result{Stdout: fileText(t, "aws-iam-authenticator.kubeconfig")}, 0,
		"https://auth.example.com:21362/authenticate", base64.StdEncoding.EncodeToString([]byte(cert)))
	expect(t, run(t, "", "init", "-i=c"), 0, "does not cover the hostname", "restart kube-apiserver")
	if fileText(t, "cert.pem") != cert {
		t.Error("the certificate was replaced")
	}

	config := tempFile(t, "config.yaml", "clusterID: c\nserver: {stateDir: a, generateKubeconfig: a/k, port: 443}\n")
	for dir, args := range map[string][]string{
		"a": {"--feature-gates=ConfiguredInitDirectories=true"},
		"b": {"--state-dir=b", "--generate-kubeconfig=b/k"},
	} {
		expect(t, run(t, "", append(args, "init", "-c", config)...), 0)
		expect(t, harness.Result{Stdout: fileText(t, dir, "k") + fileText(t, dir, "key.pem")}, 0,
			"localhost:443/", "PRIVATE KEY")
	}
}

func TestVerify(t *testing.T) {
	options, _, bearer := webhookOptions(t)
	verify := func(stdin string, args ...string) harness.Result {
		args = append([]string{"verify"}, args...)
		return harness.Run(t, harness.Command{Args: args, Env: options.Env, Stdin: stdin})
	}
	expect(t, verify("", "-i=c", "-t", bearer), 0,
		"&{ARN:arn:aws:iam::111122223333:user/ops CanonicalARN:", " STSEndpoint:sts.us-east-1.amazonaws.com}\n")
	expect(t, verify(bearer+"\r\n", "-i=c", "-t-", "-ojson"), 0,
		"{\n    \"ARN\": \"arn:aws:iam::111122223333:user/ops\",\n    \"CanonicalARN\"")
	expect(t, verify("", "-i=c"), 1, "token not specified")
	expect(t, verify("", "-t", bearer), 1, "cluster ID not specified")
	expect(t, verify("", "-i=c", "-t", bearer, "--partition=aws-cn"), 1, "not STS in the partition aws-cn")
	refused := verify("", "-i=other", "-t", bearer)
	expect(t, refused, 1, "could not verify token: ", "wrong cluster ID?")
	if refused.Stdout != "" || strings.Contains(refused.Stderr, "X-Amz") {
		t.Errorf("got %v", refused)
	}
}

func TestServerIsNotReadyWithoutRoots(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("other systems keep their roots themselves")
	}
	aws, empty := awstest.Start(t), t.TempDir()
	for rootsFile, want := range map[string]bool{aws.CAFile: false, filepath.Join(empty, "missing"): true} {
		env := aws.Env(t.TempDir(), "AWS_CA_BUNDLE=", "SSL_CERT_DIR="+empty, "SSL_CERT_FILE="+rootsFile)
		s := harness.Serve(t, harness.ServerOptions{Config: "clusterID: c", Env: env})
		if strings.Contains(s.Log(), "no CA roots") != want {
			t.Errorf("with %s it logs:\n%s", rootsFile, s.Log())
		}
		status, body, err := s.Get(s.URL + "/readyz")
		if err != nil || (status == 503) != want || strings.Contains(body, "no CA roots") != want {
			t.Errorf("with %s, /readyz gives %d %q, %v", rootsFile, status, body, err)
		}
	}
}
