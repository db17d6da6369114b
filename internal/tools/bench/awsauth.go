//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

// The workloads here take an aws-auth of nearly 1 MiB, and an edit that gives its first rule another username.
const (
	awsAuthRules = 10_000
	// distinctSubjects is how many pairs of a username and groups those rules have.
	distinctSubjects = 1000
	editedUsername   = "edited"
)

func oldMapRoles() string {
	return repeat(awsAuthRules, func(i int) string {
		return fmt.Sprintf("- rolearn: %s\n  username: user-%04d\n  groups:\n  - developers\n",
			roleARN(teamName(i)), i%distinctSubjects)
	})
}

func newMapRoles() string { return strings.Replace(oldMapRoles(), "user-0000", editedUsername, 1) }

func awsAuthManifest(mapRoles string) string {
	var text strings.Builder
	text.WriteString("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: aws-auth\n  namespace: kube-system\n")
	text.WriteString("data:\n  mapRoles: |\n")
	for line := range strings.Lines(mapRoles) {
		text.WriteString("    " + line)
	}
	return text.String()
}

func awsAuthJSON(mapRoles string) string {
	return fmt.Sprintf(`{"metadata":{"name":"aws-auth","resourceVersion":"1"},"data":{"mapRoles":%q}}`, mapRoles)
}

// runOnAWSAuth runs a command that can read old.yaml and new.yaml.
func (t *trial) runOnAWSAuth(c command) (sample, error) {
	oldErr := t.write("old.yaml", awsAuthManifest(oldMapRoles()))
	newErr := t.write("new.yaml", awsAuthManifest(newMapRoles()))
	if err := errors.Join(oldErr, newErr); err != nil {
		return nil, err
	}
	return t.run(c)
}

type validateAWSAuth struct{}

func (validateAWSAuth) measure(t *trial) (sample, error) {
	return t.runOnAWSAuth(command{args: []string{"validate", "--strict", "-f", "new.yaml"}})
}

type diffAWSAuth struct{}

func (diffAWSAuth) measure(t *trial) (sample, error) {
	args := []string{"diff", "--from", "old.yaml", "-f", "new.yaml"}
	return t.runOnAWSAuth(command{args: args, code: 1, prints: editedUsername})
}

// admitAWSAuth times the admission check of the edit, by an author whom the last rule admits.
type admitAWSAuth struct{}

func (admitAWSAuth) measure(t *trial) (sample, error) {
	api := http.NewServeMux()
	api.HandleFunc("/api/v1/namespaces/kube-system/configmaps", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("watch") {
			writeEvents(w, r, nil)
		} else {
			writeList(w, "", awsAuthJSON(oldMapRoles()))
		}
	})
	stop, err := t.startCluster(api)
	if err != nil {
		return nil, err
	}
	defer stop()
	s, err := t.startServer("  backendMode: [EKSConfigMap]\n  admissionWebhook: bench\n", "--kubeconfig", kubeconfig)
	if err != nil {
		return nil, err
	}
	defer s.Stop()
	review, err := s.admissionReview()
	if err != nil {
		return nil, err
	}

	start := time.Now()
	reply, err := s.Client.Post(s.URL+"/admit", "application/json", strings.NewReader(review))
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	var answer struct {
		Response struct {
			Allowed  bool
			Warnings []string
		}
	}
	err = json.NewDecoder(reply.Body).Decode(&answer)
	took := time.Since(start)
	// A second warning would say that a check was left out.
	warnings := answer.Response.Warnings
	if err != nil || !answer.Response.Allowed || len(warnings) != 1 || !strings.Contains(warnings[0], editedUsername) {
		return nil, fmt.Errorf("want the edit allowed, with its change as a warning; got %s %+v", reply.Status, answer)
	}
	return sample{elapsed: took.Seconds()}, nil
}

// admissionReview logs the author in, and gives what kube-apiserver would send for the edit.
func (s *server) admissionReview() (string, error) {
	const last = awsAuthRules - 1
	author := login{
		token:    s.trial.token(teamName(last), "author"),
		username: fmt.Sprintf("user-%04d", last%distinctSubjects),
		groups:   []string{"developers"},
	}
	if err := s.awaitLogin(author); err != nil {
		return "", err
	}
	reply, err := s.Review(author.token)
	if err != nil {
		return "", err
	}
	var granted struct {
		Status struct{ User json.RawMessage }
	}
	err = json.Unmarshal([]byte(reply.Body), &granted)
	return fmt.Sprintf(`{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"bench",`+
		`"resource":{"resource":"configmaps"},"namespace":"kube-system","userInfo":%s,"oldObject":%s,"object":%s}}`,
		granted.Status.User, awsAuthJSON(oldMapRoles()), awsAuthJSON(newMapRoles())), err
}

// whoCan asks a cluster that allows one user, and takes 1 ms for each access review.
type whoCan struct{}

func (whoCan) measure(t *trial) (sample, error) {
	reviews := &accessReviewer{asked: map[string]bool{}}
	api := http.NewServeMux()
	api.Handle("/apis/authorization.k8s.io/v1/subjectaccessreviews", reviews)
	api.HandleFunc("/apis/rbac.authorization.k8s.io/v1/", func(w http.ResponseWriter, _ *http.Request) {
		writeList(w, "")
	})
	api.HandleFunc("/api/v1", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"resources":[{"name":"secrets","namespaced":true}]}`)
	})
	stop, err := t.startCluster(api)
	if err != nil {
		return nil, err
	}
	args := []string{"who-can", "get", "secrets", "-f", "old.yaml", "--kubeconfig", kubeconfig}
	result, err := t.runOnAWSAuth(command{args: args, prints: roleARN(teamName(7))})
	stop()
	if err != nil {
		return nil, err
	}
	if reviews.count != len(reviews.asked) {
		return nil, fmt.Errorf("%d access reviews asked %d distinct questions", reviews.count, len(reviews.asked))
	}
	result[accessReviews] = float64(reviews.count)
	result[reviewsAtOnce] = float64(reviews.mostInFlight)
	return result, nil
}

// An accessReviewer answers and counts SubjectAccessReviews.
type accessReviewer struct {
	mu                            sync.Mutex
	asked                         map[string]bool // by body
	count, inFlight, mostInFlight int
}

func (a *accessReviewer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a part of a body is refused like any other subject
	a.mu.Lock()
	a.asked[string(body)] = true
	a.count++
	a.inFlight++
	a.mostInFlight = max(a.mostInFlight, a.inFlight)
	a.mu.Unlock()

	time.Sleep(time.Millisecond)
	a.mu.Lock()
	a.inFlight--
	a.mu.Unlock()
	w.WriteHeader(http.StatusCreated)
	fmt.Fprintf(w, `{"metadata":{},"status":{"allowed":%t}}`, strings.Contains(string(body), `"user-0007"`))
}
