package kube

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// kubeconfigText takes the insides of two flow mappings.
func kubeconfigText(cluster, user string) string {
	return `current-context: c
contexts:
- name: c
  context: {cluster: k, user: u}
clusters:
- name: k
  cluster: {` + cluster + `}
users:
- name: u
  user: {` + user + `}
`
}

const server = `server: "https://a.test"`

// recordingClient returns a client, and a function that makes a request with it
// and returns the URL and the Authorization header.
func recordingClient(t *testing.T, cfg Config) (*Client, func() string) {
	t.Helper()
	var got string
	cfg.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		got = strings.TrimSpace(r.URL.String() + " " + r.Header.Get("Authorization"))
		return response(200, `{"metadata":{}}`), nil
	})
	c := mustNew(t, cfg)
	return c, func() string {
		t.Helper()
		_, err := c.Get(t.Context(), Resource{Path: "/x", Name: "y"})
		if err != nil {
			t.Fatal(err)
		}
		return got
	}
}

// sent returns the URL and the Authorization header of a request made with cfg.
func sent(t *testing.T, cfg Config) string {
	t.Helper()
	_, lastSent := recordingClient(t, cfg)
	return lastSent()
}

func TestKubeconfig(t *testing.T) {
	plain := kubeconfigText(server, "token: t")
	for _, tc := range []struct{ name, text, master, want string }{
		{"token", plain, "", "https://a.test/x/y Bearer t"},
		{"saved on Windows", "\ufeff" + strings.ReplaceAll(strings.TrimSpace(plain), "\n", " \r\n"), "", "https://a.test/x/y Bearer t"},
		{"JSON", `{"current-context":"c","contexts":[{"name":"c","context":{"cluster":"k"}}],"clusters":[{"name":"k","cluster":{"server":"https://a.test"}}]}`, "", "https://a.test/x/y"},
		{"path prefix", kubeconfigText(`server: "https://a.test/k8s/c-1/"`, ""), "", "https://a.test/k8s/c-1/x/y"},
		{"tokenFile beats token", kubeconfigText(server, "token: t, tokenFile: sub/token"), "", "https://a.test/x/y Bearer filed"},
		{"a token turns exec off", kubeconfigText(server, "token: t, exec: {command: absent}"), "", "https://a.test/x/y Bearer t"},
		{"empty unsupported keys", kubeconfigText(server, `token: t, as: "", as-user-extra: {}, auth-provider: null`), "", "https://a.test/x/y Bearer t"},
		{"another user is unsupported", plain + "- name: v\n  user: {username: v}\n", "", "https://a.test/x/y Bearer t"},
		{"master", plain, "https://b.test", "https://b.test/x/y Bearer t"},
		{"master with an empty file", "", "https://b.test", "https://b.test/x/y"},
		{"http", kubeconfigText(`server: "HTTP://a.test"`, "token: t"), "", "http://a.test/x/y"},
		{"http master", plain, "http://b.test", "http://b.test/x/y"},
		{"no scheme", plain, "b.test:8080", "http://b.test:8080/x/y"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			dir := t.TempDir()
			writeFile(t, dir, "sub/token", "\ufefffiled\r\n")
			if got := sent(t, Config{Kubeconfig: writeFile(t, dir, "config", tc.text), Master: tc.master}); got != tc.want {
				t.Errorf("sent %q, want %q", got, tc.want)
			}
		})
	}
}

func TestKubeconfigRefusals(t *testing.T) {
	plain := kubeconfigText(server, "token: s3cret")
	exec := func(text string) string {
		return kubeconfigText(server, "exec: {apiVersion: client.authentication.k8s.io/"+text+"}")
	}
	for _, tc := range []struct{ text, want string }{
		{"", "has no current-context"},
		{"just s3cret", "is not a kubeconfig"},
		{"kind: ConfigMap", `config:1: the kind is "ConfigMap"`},
		{"a: 1\ntoken: 's3cret", "config: line 2:"},
		{"users: {name: u}", "users on line 1 must be a list"},
		{plain + "- name: u\n", `config:11: user "u" is defined twice`},
		{strings.Replace(plain, "context: c", "context: d", 1), `has no context "d"`},
		{strings.Replace(plain, "user: u", "user: v", 1), `names the user "v", which is not defined`},
		{strings.Replace(plain, "cluster: k", "cluster: j", 1), `names the cluster "j", which is not defined`},
		{kubeconfigText("", ""), "no cluster with a server"},
		{kubeconfigText(`server: "https://u:s3cret@a.test"`, ""), "must look like"},
		{kubeconfigText(`server: "ftp://a.test"`, ""), "must look like"},
		{kubeconfigText(server+`, proxy-url: "ftp://u:s3cret@p.test"`, ""), "proxy-url must be"},
		{kubeconfigText(server+", certificate-authority: absent.pem", ""), "absent.pem"},
		{kubeconfigText(server+", certificate-authority: a, certificate-authority-data: AAAA", ""), "both certificate-authority and certificate-authority-data"},
		{kubeconfigText(server+", certificate-authority-data: AAAA", ""), "holds no PEM certificate"},
		{kubeconfigText(server+", certificate-authority: a, insecure-skip-tls-verify: true", ""), "contradict"},
		{kubeconfigText(server+", insecure-skip-tls-verify: maybe", ""), "true or false"},
		{kubeconfigText(server, "client-key-data: s3cret!"), "client-key-data: illegal base64"},
		{kubeconfigText(server, "client-key-data: AAAA"), "one is missing"},
		{kubeconfigText(server, "client-key-data: AAAA, client-certificate-data: AAAA"), "client certificate and key"},
		{kubeconfigText(server, "tokenFile: absent"), "absent"},
		{kubeconfigText(server, "password: s3cret"), `config:9: user "u": password is not supported`},
		{kubeconfigText(server, "auth-provider: {name: oidc}"), "auth-provider is not supported"},
		{kubeconfigText(server, "token: s3cret, as-groups: [a]"), "as-groups is not supported"},
		{exec("v1alpha1, command: a"), `v1alpha1" is not supported`},
		{exec("v1, command: a"), "interactiveMode must be"},
		{exec("v1beta1"), "command is missing"},
		{exec("v1beta1, command: a, args: s3cret"), "args on line 10 must be a list"},
		{exec("v1beta1, command: a, args: [{a: s3cret}]"), "not text"},
		{exec("v1beta1, command: a, env: [A=s3cret]"), "needs a name"},
		{strings.Replace(exec("v1beta1, command: a, provideClusterInfo: true"), server, server+", extensions: [{name: client.authentication.k8s.io/exec}]", 1), "extension"},
	} {
		_, err := New(Config{Kubeconfig: writeFile(t, t.TempDir(), "config", tc.text)})
		wantError(t, err, tc.want)
	}
}

func TestKubeconfigLookup(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("KUBECONFIG", "")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	check := func(cfg Config, want string) {
		t.Helper()
		if got := sent(t, cfg); got != want {
			t.Errorf("%+v sent %q, want %q", cfg, got, want)
		}
	}
	_, err := New(Config{DefaultKubeconfig: true})
	wantError(t, err, "no kubeconfig at "+filepath.Join(home, ".kube", "config"))
	_, err = New(Config{Context: "c", Master: "https://b.test"})
	wantError(t, err, "no kubeconfig in which to find")
	_, err = New(Config{Kubeconfig: filepath.Join(home, "absent"), Master: "https://b.test"})
	wantError(t, err, "absent")

	atHome := writeFile(t, home, ".kube/config", kubeconfigText(server, "token: home"))
	check(Config{DefaultKubeconfig: true}, "https://a.test/x/y Bearer home")
	check(Config{Master: "https://b.test"}, "https://b.test/x/y")
	_, err = New(Config{})
	wantError(t, err, "KUBERNETES_SERVICE_HOST")

	writeFile(t, home, "first/token", "first")
	first := writeFile(t, home, "first/config", `current-context: d
contexts: [{name: d, context: {cluster: k}}]
users: [{name: u, user: {tokenFile: token}}]`)
	t.Setenv("KUBECONFIG", strings.Join([]string{filepath.Join(home, "absent"), "", first, atHome}, string(os.PathListSeparator)))
	check(Config{DefaultKubeconfig: true}, "https://a.test/x/y")
	check(Config{DefaultKubeconfig: true, Context: "c"}, "https://a.test/x/y Bearer first")
	check(Config{DefaultKubeconfig: true, Kubeconfig: atHome}, "https://a.test/x/y Bearer home")
}
