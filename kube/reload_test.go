package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/kubetest"
)

func wantUntrusted(t *testing.T, c *Client) {
	t.Helper()
	_, err := c.Get(t.Context(), awsAuth)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok {
		t.Errorf("got %v, want the server's certificate refused", err)
	}
}

func TestCARotates(t *testing.T) {
	web, ca := whoamiServer(t)
	otherCA, _ := newCertificate(t, "other")
	host, port, _ := net.SplitHostPort(web.Listener.Addr().String())
	t.Setenv("KUBERNETES_SERVICE_HOST", host)
	t.Setenv("KUBERNETES_SERVICE_PORT", port)
	dir := t.TempDir()
	writeFile(t, dir, "ca.crt", otherCA)
	writeFile(t, dir, "token", "one")

	pod, err := inCluster(dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	podLogin, err := newLogin(pod, Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	text := kubeconfigText(fmt.Sprintf("server: %q, certificate-authority: ca.crt", web.URL), "tokenFile: token")
	for _, c := range []*Client{{login: podLogin}, mustNew(t, Config{Kubeconfig: writeFile(t, dir, "config", text)})} {
		wantUntrusted(t, c)
		writeFile(t, dir, "ca.crt", ca)
		writeFile(t, dir, "token", "one")
		wantUser(t, c, "one")
		writeFile(t, dir, "ca.crt", "half writ")
		writeFile(t, dir, "token", "two")
		wantUser(t, c, "two")
		writeFile(t, dir, "ca.crt", otherCA)
		wantUntrusted(t, c) // though a connection was open
	}
}

func TestKubeconfigIsReadAgain(t *testing.T) {
	dir := t.TempDir()
	save := func(cluster, user string) { writeFile(t, dir, "config", kubeconfigText(cluster, user)) }
	writeFile(t, dir, "token", "one")
	save(server, "tokenFile: token")
	var log strings.Builder
	c, lastSent := recordingClient(t, Config{
		Kubeconfig: filepath.Join(dir, "config"),
		Logger:     slog.New(slog.NewTextHandler(&log, nil)),
	})
	check := func(want string) {
		t.Helper()
		if got := lastSent(); got != want {
			t.Errorf("sent %q, want %q", got, want)
		}
	}

	writeFile(t, dir, "config", "'broken")
	writeFile(t, dir, "token", "two")
	check("https://a.test/x/y Bearer two")
	check("https://a.test/x/y Bearer two")
	if strings.Count(log.String(), "keeping the previous") != 1 {
		t.Errorf("want one warning, got:\n%s", &log)
	}
	os.Remove(filepath.Join(dir, "config"))
	check("https://a.test/x/y Bearer two")

	save(`server: "https://b.test"`, "tokenFile: absent")
	check("https://a.test/x/y Bearer two") // and not the old token to the new server
	save(`server: "https://b.test"`, "token: three")
	check("https://b.test/x/y Bearer three")
	if c.Server() != "https://b.test" {
		t.Errorf("Server() is %s", c.Server())
	}
	save(`server: "http://b.test"`, "token: three")
	check("http://b.test/x/y")

	switched := strings.Replace(kubeconfigText(server, "token: four"), "context: c\ncontexts:\n",
		"context: d\ncontexts:\n- {name: d, context: {cluster: k}}\n", 1)
	writeFile(t, dir, "config", switched)
	check("https://a.test/x/y Bearer four")
	writeFile(t, dir, "config", strings.Replace(switched, "- name: c\n", "- name: renamed\n", 1))
	check("https://a.test/x/y")
}

func TestAPersonsCommandKeepsItsServer(t *testing.T) {
	dir := t.TempDir()
	path := writeFile(t, dir, "config", kubeconfigText(server, "token: one"))
	_, lastSent := recordingClient(t, Config{Kubeconfig: path, DefaultKubeconfig: true})
	writeFile(t, dir, "config", kubeconfigText(`server: "https://b.test"`, "token: two"))
	if got := lastSent(); got != "https://a.test/x/y Bearer one" {
		t.Errorf("sent %q", got)
	}
}

func TestWatchFollowsTheKubeconfigToAnotherServer(t *testing.T) {
	first, second := kubetest.New(t), kubetest.New(t)
	first.PutAWSAuth(map[string]string{"from": "first"})
	second.PutAWSAuth(map[string]string{"from": "second"})
	path, next := first.Kubeconfig(), second.Kubeconfig()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	var last string
	mustNew(t, Config{Kubeconfig: path}).Watch(ctx, awsAuth, func(objects []Object) {
		last = string(objects[0].JSON)
		if strings.Contains(last, "second") {
			cancel()
		}
		os.Rename(next, path) // between the first list and its watch
	}, func(err error) { t.Error(err) })
	if !strings.Contains(last, "second") {
		t.Errorf("the last snapshot is %s", last)
	}
}
