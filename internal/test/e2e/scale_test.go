//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

func TestLargeSourcesAndTwoServers(t *testing.T) {
	const objects, writers = 2000, 8
	c, aws := newCluster(t), awstest.Start(t) // a cluster of its own is quicker than cleaning up
	c.start(t)
	c.installCRD(t)
	var wg sync.WaitGroup
	for first := range writers {
		wg.Go(func() {
			for i := first; i < objects; i += writers {
				name := fmt.Sprintf("object-%04d", i)
				manifest := mappingManifest(name, "Team-"+name, name)
				if _, err := c.request(adminToken, "POST", mappingsURL, manifest); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
	var mapRoles strings.Builder
	rules := 0
	for ; mapRoles.Len() < 1<<20-200; rules++ {
		mapRoles.WriteString(roleRule(fmt.Sprint("Rule-", rules), fmt.Sprint("rule-", rules)))
	}
	c.apply(t, awsAuthManifest(mapRoles.String()))

	options := harness.ServerOptions{
		Args: []string{
			"--cluster-id", clusterID, "--kubeconfig", c.adminKubeconfig, "--backend-mode", "EKSConfigMap,CRD",
		},
		Env: aws.Env(t.TempDir()),
	}
	start := time.Now()
	servers := []*harness.Server{c.serve(t, options), harness.Serve(t, options)}
	for _, s := range servers {
		awaitReady(t, s)
		got := [2]float64{backendMetric(t, s, "rules", "EKSConfigMap"), backendMetric(t, s, "rules", "CRD")}
		if got != [2]float64{float64(rules), objects} {
			t.Errorf("loaded %v rules, want %d and %d", got, rules, objects)
		}
	}
	t.Logf("two servers loaded %d rules in %d bytes, and %d objects, in %v",
		rules, mapRoles.Len(), objects, time.Since(start).Round(time.Millisecond))
	last := aws.Session(roleARN(fmt.Sprint("Rule-", rules-1)), "session", time.Hour)
	c.wantLogin(t, last, fmt.Sprint("rule-", rules-1))
	c.wantLogin(t, aws.Session(roleARN("Team-object-1999"), "session", time.Hour), "object-1999")

	// Both servers write each status at most once, and then send no more patches.
	patches := -1
	must(t, harness.Poll(5*harness.Patience, func() error {
		before := patches
		time.Sleep(2 * time.Second)
		patches = statusPatches(t, c)
		if patches < objects || patches != before {
			return fmt.Errorf("%d status patches so far", patches)
		}
		return nil
	}))
	t.Logf("%d status patches, over within %v", patches, time.Since(start).Round(time.Second))
	if patches > len(servers)*objects {
		t.Errorf("the servers sent %d status patches for %d objects", patches, objects)
	}
	var list struct {
		Items []struct {
			Spec   struct{ ARN string }
			Status struct{ CanonicalARN string }
		}
	}
	reply, err := c.request(adminToken, "GET", mappingsURL, "")
	must(t, err)
	must(t, json.Unmarshal([]byte(reply), &list))
	for _, item := range list.Items {
		if item.Status.CanonicalARN != strings.ToLower(item.Spec.ARN) {
			t.Fatalf("wrong status: %+v", item)
		}
	}

	c.apply(t, awsAuthManifest(strings.Replace(mapRoles.String(), fmt.Sprint("rule-", rules-1), "edited", 1)))
	c.awaitLogin(t, "large aws-auth edited", last, "edited")
	for _, s := range servers {
		metrics, err := s.Metrics()
		must(t, err)
		t.Logf("resident memory: %.0f MiB", metrics["process_resident_memory_bytes"]/(1<<20))
	}
}

// statusPatches returns the API server's own count of writes to the mappings' status.
func statusPatches(t *testing.T, c *cluster) (total int) {
	metrics, err := c.request(adminToken, "GET", "/metrics", "")
	must(t, err)
	for line := range strings.Lines(metrics) {
		if strings.HasPrefix(line, "apiserver_request_total{") &&
			strings.Contains(line, `resource="iamidentitymappings"`) && strings.Contains(line, `subresource="status"`) {
			n, err := strconv.Atoi(strings.Fields(line)[1])
			must(t, err)
			total += n
		}
	}
	return total
}
