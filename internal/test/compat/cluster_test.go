//go:build e2e

package compat

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/kubetest"
)

// A cluster is kubetest's API server, with the requests that only the
// original's client makes translated into those that it serves.
type cluster struct {
	*kubetest.Server
	url    string
	events atomic.Int32
}

// cluster starts one, and writes two kubeconfigs. In "kubeconfig" it is the
// current context; in "elsewhere" it is the context "test", and the current
// one leads nowhere.
func (s *side) cluster() *cluster {
	c := &cluster{Server: kubetest.New(s.T)}
	web := httptest.NewServer(c)
	s.Cleanup(func() {
		c.SetDown(true)
		web.Close()
	})
	c.url = web.URL
	for name, context := range map[string]string{"kubeconfig": "test", "elsewhere": "dead"} {
		s.write(name, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": %q,
"contexts": [{"name": "test", "context": {"cluster": "test"}}, {"name": "dead", "context": {"cluster": "dead"}}],
"clusters": [{"name": "test", "cluster": {"server": %q}},
  {"name": "dead", "cluster": {"server": "http://127.0.0.1:1"}}]}`,
			context, c.url))
	}
	return c
}

func (c *cluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch query := r.URL.Query(); {
	case strings.HasSuffix(r.URL.Path, "/events"):
		c.events.Add(1)
	case query.Has("sendInitialEvents"):
		http.Error(w, "list first", http.StatusBadRequest)
		return
	case query.Has("watch") && !query.Has("resourceVersion"):
		r.URL.RawQuery += "&resourceVersion=0&timeoutSeconds=600"
	case r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/status"):
		r.Method = http.MethodPatch
		r.Header.Set("Content-Type", "application/merge-patch+json")
	case r.Method == http.MethodPut:
		body, _ := io.ReadAll(r.Body)
		data := map[string]string{}
		for _, configMap := range protoFields(bytes.TrimPrefix(body, []byte("k8s\x00")), 2) {
			for _, entry := range protoFields(configMap, 2) {
				data[string(protoFields(entry, 1)[0])] = string(protoFields(entry, 2)[0])
			}
		}
		c.PutAWSAuth(data)
		r.Method = http.MethodGet
	case r.URL.Path == kubetest.Mappings && !query.Has("watch"):
		list := httptest.NewRecorder()
		c.Server.ServeHTTP(list, r)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(list.Code)
		io.WriteString(w,
			strings.Replace(list.Body.String(), `"kind":"List"`,
				`"kind":"IAMIdentityMappingList","apiVersion":"iamauthenticator.k8s.aws/v1alpha1"`, 1))
		return
	}
	c.Server.ServeHTTP(w, r)
}

// protoFields gives the values of one field of a protocol buffer whose fields
// all have a length, as those of a ConfigMap and its envelope do.
func protoFields(message []byte, number byte) (values [][]byte) {
	for len(message) > 0 {
		size, n := binary.Uvarint(message[1:])
		end := 1 + n + int(size)
		if message[0]>>3 == number {
			values = append(values, message[1+n:end])
		}
		message = message[end:]
	}
	return values
}
