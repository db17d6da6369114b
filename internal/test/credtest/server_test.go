//go:build unix

package credtest

import (
	"strings"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

func TestServerLogsNoWordOfSTSForItsOwnRole(t *testing.T) {
	m := NewMachine(t)
	m.EnvKeys("server")
	m.Role("describe", UserARN("other"))
	s := harness.Serve(t, harness.ServerOptions{
		Env:  m.Env(m.Home, m.Vars...),
		Args: []string{"-v", "debug"},
		Config: strings.Join([]string{
			"clusterID: " + ClusterID,
			"server:",
			"  ec2DescribeInstancesRoleARN: " + RoleARN("describe"),
			"  mapRoles:",
			"  - roleARN: " + RoleARN("node"),
			"    username: system:node:{{EC2PrivateDNSName}}",
		}, "\n"),
	})
	node := m.Session(RoleARN("node"), "i-0123456789abcdef0", time.Hour)
	_, err := s.Review(awstest.Login{Keys: node, ClusterID: ClusterID}.Token())
	m.must(err)
	m.must(s.WaitLog("403 AccessDenied"))
	s.Stop()
	log := s.Log()
	if strings.Contains(log, "is not authorized") || !strings.Contains(log, RoleARN("describe")) {
		t.Errorf("want the role, and none of STS's text, in:\n%s", log)
	}
}
