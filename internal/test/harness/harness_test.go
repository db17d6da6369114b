package harness

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
)

// TestMain also plays the programs that the tests run.
func TestMain(m *testing.M) {
	switch os.Getenv("PLAY") {
	case "echo":
		io.Copy(os.Stdout, os.Stdin)
		fmt.Fprint(os.Stderr, os.Args[1:])
		os.Exit(3)
	case "hang":
		time.Sleep(time.Hour)
	}
	defer Cleanup()
	m.Run()
}

func TestRun(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	got := Run(t, Command{Path: self, Args: []string{"a", "b"}, Env: []string{"PLAY=echo"}, Stdin: "in"})
	if want := (Result{Stdout: "in", Stderr: "[a b]", Code: 3}); got != want {
		t.Errorf("got %v\nwant %v", got, want)
	}
	for want, c := range map[string]Command{
		"no Env":         {Path: self},
		"did not finish": {Path: self, Env: []string{"PLAY=hang"}, Timeout: 50 * time.Millisecond},
		"missing":        {Path: self + "-missing", Env: []string{}},
	} {
		if _, err := c.Run(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestPollReturnsTheLastError(t *testing.T) {
	never := errors.New("never")
	if err := Poll(time.Millisecond, func() error { return never }); !errors.Is(err, never) {
		t.Errorf("got %v", err)
	}
}

func TestServer(t *testing.T) {
	const admin = "arn:aws:iam::111122223333:user/admin"
	aws := awstest.Start(t)
	s := Serve(t, ServerOptions{
		Config: "clusterID: c\nserver:\n  mapUsers: [{userARN: '" + admin + "', username: admin, groups: [ops]}]\n",
		Env:    aws.Env(t.TempDir()),
	})
	keys := aws.User(admin)
	review, err := s.Review(awstest.Login{Keys: keys, ClusterID: "c"}.Token())
	if err != nil || review.Code != 200 || !review.Authenticated || review.User.Username != "admin" ||
		!slices.Equal(review.User.Groups, []string{"ops"}) {
		t.Errorf("review = %+v, %v", review, err)
	}
	review, err = s.Review(awstest.Login{Keys: keys, ClusterID: "other"}.Token())
	if err != nil || review.Code != 403 || review.Authenticated {
		t.Errorf("review for another cluster = %+v, %v", review, err)
	}
	Eventually(t, func() error {
		series, err := s.Metrics()
		if series[`aws_iam_authenticator_authenticate_latency_seconds_count{result="success"}`] != 1 {
			return fmt.Errorf("metrics = %v, %v", series, err)
		}
		return nil
	})
	if status, body, err := s.Get(s.HealthURL + "/healthz"); status != 200 {
		t.Errorf("health = %d %s, %v", status, body, err)
	}
	if err := s.WaitLog("access granted"); err != nil {
		t.Error(err)
	}
	s.Stop()
	if !s.Exited() {
		t.Error("the server is still running")
	}
}

func TestServerThatExitsShowsItsLog(t *testing.T) {
	dir := t.TempDir()
	_, err := StartServer(ServerOptions{Dir: dir, Args: []string{"--no-such-flag"}, Env: awstest.New().Env(dir)})
	if err == nil || !strings.Contains(err.Error(), "exit status 1") || !strings.Contains(err.Error(), "no-such-flag") {
		t.Errorf("got %v", err)
	}
}
