//go:build linux

package main

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
)

// kubeconfig is the name of the file, in a trial's directory, that startCluster writes.
const kubeconfig = "kubeconfig"

// startCluster has a handler stand in for the API server. Package kubetest
// would take more CPU at these sizes than what is being measured.
func (t *trial) startCluster(handler http.Handler) (stop func(), err error) {
	web := httptest.NewUnstartedServer(handler)
	web.EnableHTTP2 = true
	web.StartTLS()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw})
	err = t.write(kubeconfig, fmt.Sprintf(`current-context: bench
contexts: [{name: bench, context: {cluster: bench, user: bench}}]
clusters: [{name: bench, cluster: {server: %q, certificate-authority-data: %s}}]
users: [{name: bench, user: {token: bench}}]
`, web.URL, base64.StdEncoding.EncodeToString(ca)))
	if err != nil {
		web.Close()
		return nil, err
	}
	return web.Close, nil
}

// writeList answers with one page of objects in JSON. The next is empty for the last page.
func writeList(w http.ResponseWriter, next string, objects ...string) {
	fmt.Fprintf(w, `{"kind":"List","metadata":{"resourceVersion":"1","continue":%q},"items":[%s]}`,
		next, strings.Join(objects, ","))
}

// writeEvents answers a watch with each text that arrives, until the client goes.
func writeEvents(w http.ResponseWriter, r *http.Request, events <-chan string) {
	for {
		_ = http.NewResponseController(w).Flush() // it fails only if the client has gone
		select {
		case text := <-events:
			fmt.Fprint(w, text)
		case <-r.Context().Done():
			return
		}
	}
}
