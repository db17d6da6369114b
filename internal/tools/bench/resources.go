//go:build linux

package main

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// resources edits some of count IAMIdentityMappings, under a server with the manifests' GOMEMLIMIT.
type resources struct{ count int }

func (w resources) measure(t *trial) (sample, error) {
	const (
		edits = 9
		burst = 100
		// pause lets the server finish with one edit before the next comes.
		pause = time.Second
	)
	events := make(chan string, edits+1)
	stop, err := t.startCluster(w.apiServer(events))
	if err != nil {
		return nil, err
	}
	defer stop()
	t.env = append(t.env, goMemoryLimit)
	s, err := t.startServer("  backendMode: [CRD]\n", "--kubeconfig", kubeconfig)
	if err != nil {
		return nil, err
	}
	defer s.Stop()
	inForce := func(object, version int) error {
		token := t.token(teamName(object), "session")
		return s.awaitLogin(login{token: token, username: fmt.Sprint("user-", version), groups: []string{"developers"}})
	}
	if err := inForce(0, 1); err != nil {
		return nil, err
	}

	version := 1
	modify := func(object int) string {
		version++
		return `{"type":"MODIFIED","object":` + mappingJSON(object, version) + "}\n"
	}
	var times []float64
	for i := range edits {
		time.Sleep(pause)
		object := i * 7919 % w.count
		start := time.Now()
		events <- modify(object)
		if err := inForce(object, version); err != nil {
			return nil, err
		}
		times = append(times, time.Since(start).Seconds())
	}

	loads := func() int {
		time.Sleep(pause)
		return strings.Count(s.Log(), "loaded mappings")
	}
	before := loads()
	events <- repeat(burst, modify)
	if err := inForce(burst-1, version); err != nil {
		return nil, err
	}
	built := loads() - before
	peak, err := s.residentPeak()
	return sample{elapsed: median(times), tablesBuilt: float64(built), peakRSS: peak}, err
}

// apiServer lists each object at version 1, and sends events to whoever watches.
func (w resources) apiServer(events <-chan string) http.HandlerFunc {
	return func(reply http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		if query.Has("watch") {
			writeEvents(reply, r, events)
			return
		}
		first, _ := strconv.Atoi(query.Get("continue")) // the first page has none
		limit, _ := strconv.Atoi(query.Get("limit"))
		var page []string
		for i := first; i < min(first+limit, w.count); i++ {
			page = append(page, mappingJSON(i, 1))
		}
		next := ""
		if first+limit < w.count {
			next = strconv.Itoa(first + limit)
		}
		writeList(reply, next, page...)
	}
}

// mappingJSON gives an object whose username holds its version. The order in
// which the objects were made is not that of their names.
func mappingJSON(i, version int) string {
	created := time.Unix(1_700_000_000+int64(i*7919%100_003), 0).UTC().Format(time.RFC3339)
	return fmt.Sprintf(`{"apiVersion":"iamauthenticator.k8s.aws/v1alpha1","kind":"IAMIdentityMapping",`+
		`"metadata":{"name":%q,"resourceVersion":"%d","creationTimestamp":%q},`+
		`"spec":{"arn":%q,"username":"user-%[2]d","groups":["developers"]},"status":{"canonicalARN":%[4]q}}`,
		teamName(i), version, created, roleARN(teamName(i)))
}
