//go:build e2e

package e2e

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

const (
	alertsFile     = "../../../deploy/monitoring/alerts.yaml"
	alertCases     = "testdata/alerts_test.yaml"
	podMonitorFile = "../../../deploy/monitoring/podmonitor.yaml"
)

func promtool(t *testing.T, args ...string) string {
	t.Helper()
	return mustRun(t, harness.Command{Path: "promtool", Args: args, Env: []string{}})
}

func TestAlertsFire(t *testing.T) {
	promtool(t, "test", "rules", alertCases)
	cases, docs := readText(t, alertCases), readText(t, "../../../docs/metrics.md")
	for _, match := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(readText(t, alertsFile), -1) {
		name := match[1]
		if !strings.Contains(cases, `"`+name+`"`) || !strings.Contains(docs, "`"+name+"`") {
			t.Errorf("%s needs a case that fires it, and a row in the docs", name)
		}
	}
}

func TestAlertsUseMetricsThatExist(t *testing.T) {
	s := harness.Serve(t, harness.ServerOptions{
		Config: loginConfig,
		Args:   []string{"--cluster-id", clusterID},
		Env:    awstest.Start(t).Env(t.TempDir()),
	})
	_, page, err := s.Get(s.URL + "/metrics")
	must(t, err)
	for _, name := range regexp.MustCompile(`aws_iam_authenticator_\w+`).FindAllString(readText(t, alertsFile), -1) {
		if !regexp.MustCompile(`\b` + name + `\b`).MatchString(page) {
			t.Errorf("the server has no %s", name)
		}
	}
}

// The Prometheus Operator does not run here. This gives Prometheus the
// relabelings as the operator would, and pods as Kubernetes discovery would.
func TestPodMonitorFindsTheServers(t *testing.T) {
	_, relabelings, _ := strings.Cut(readText(t, podMonitorFile), "relabelings:")
	respell := strings.NewReplacer("sourceLabels", "source_labels", "targetLabel", "target_label")
	config := "scrape_configs:\n  - job_name: pods\n    relabel_configs:" + respell.Replace(relabelings) +
		"    static_configs:\n"
	for ip, container := range map[string]string{
		"192.0.2.1":   "aws-iam-authenticator",
		"2001:db8::1": "aws-iam-authenticator",
		"192.0.2.2":   "init",
	} {
		config += `      - {targets: [pod], labels: {__meta_kubernetes_pod_ip: "` + ip + `", ` +
			"__meta_kubernetes_pod_container_name: " + container + "}}\n"
	}
	path := mustWrite(t, filepath.Join(t.TempDir(), "prometheus.yaml"), config)

	var targets []struct{ Labels map[string]string }
	must(t, json.Unmarshal([]byte(promtool(t, "check", "service-discovery", "--timeout=8s", path, "pods")), &targets))
	var got []string
	for _, target := range targets {
		if len(target.Labels) > 0 {
			got = append(got, target.Labels["job"]+" "+target.Labels["__address__"])
		}
	}
	slices.Sort(got)
	want := []string{"aws-iam-authenticator 192.0.2.1:21364", "aws-iam-authenticator [2001:db8::1]:21364"}
	if !slices.Equal(got, want) {
		t.Errorf("the targets are %q", got)
	}
}
