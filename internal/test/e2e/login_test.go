//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

const loginConfig = `server:
  mapRoles:
  - roleARN: arn:aws:iam::111122223333:role/Developer
    username: "developer:{{SessionName}}"
    groups: [developers]
  mapUsers:
  - userARN: arn:aws:iam::111122223333:user/alice
    username: alice
    groups: [visitors]
`

// execUser returns a kubeconfig's user that runs our token command.
func execUser(t *testing.T, version string, args ...string) string {
	binary, err := harness.Binary()
	must(t, err)
	list, _ := json.Marshal(append([]string{"token"}, args...))
	return fmt.Sprintf(
		"{exec: {apiVersion: client.authentication.k8s.io/%s, interactiveMode: Never, command: %q, args: %s}}",
		version, binary, list)
}

func TestKubectlLogin(t *testing.T) {
	t.Run("webhook v1", func(t *testing.T) { testKubectlLogin(t, sharedCluster(t)) })
	t.Run("webhook v1beta1", func(t *testing.T) {
		c := newCluster(t)
		c.webhookVersion = "v1beta1"
		c.start(t)
		testKubectlLogin(t, c)
	})
}

func testKubectlLogin(t *testing.T, c *cluster) {
	aws := awstest.Start(t)
	role := aws.AddRole(awstest.Role{ARN: roleARN("Developer")})
	alice := aws.User("arn:aws:iam::111122223333:user/alice")
	stranger := aws.User("arn:aws:iam::111122223333:user/stranger")
	home := t.TempDir()
	c.serve(t, harness.ServerOptions{Config: loginConfig, Env: aws.Env(home)})
	c.apply(t, `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: list-pods}
rules: [{apiGroups: [""], resources: [pods], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: developers-list-pods}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: list-pods}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: developers}]
`)

	for _, version := range []string{"v1", "v1beta1"} {
		t.Run("exec "+version, func(t *testing.T) {
			direct := c.kubeconfig(t, execUser(t, version, "-i", clusterID))
			developer := c.kubeconfig(t,
				execUser(t, version, "-i", clusterID, "-r", role.ARN, "-s", "alice@example.com"))
			elsewhere := c.kubeconfig(t, execUser(t, version, "-i", "another-cluster"))
			kubectl := func(keys awstest.Keys, kubeconfig, args string) harness.Command {
				env := aws.Env(home, append(keys.Env(), "AWS_REGION=eu-west-1", "KUBECONFIG="+kubeconfig)...)
				return harness.Command{Path: "kubectl", Args: strings.Fields(args), Env: env}
			}

			var review struct {
				Status struct {
					UserInfo struct {
						Username, UID string
						Groups        []string
						Extra         map[string][]string
					}
				}
			}
			must(t, json.Unmarshal([]byte(mustRun(t, kubectl(alice, developer, "auth whoami -o json"))), &review))
			user := review.Status.UserInfo
			if user.Username != "developer:alice-example.com" ||
				user.UID != "aws-iam-authenticator:111122223333:"+role.ID ||
				!slices.Equal(user.Groups, []string{"developers", "system:authenticated"}) ||
				!slices.Equal(user.Extra["canonicalArn"], []string{role.ARN}) {
				t.Errorf("the role logs in as %+v", user)
			}
			mustRun(t, kubectl(alice, developer, "get pods"))

			for _, tc := range []struct {
				command harness.Command
				want    string
			}{
				{
					command: kubectl(alice, developer, "get secrets"),
					want:    `User "developer:alice-example.com" cannot list resource "secrets"`,
				},
				{command: kubectl(alice, direct, "get pods"), want: `User "alice" cannot list resource "pods"`},
				{command: kubectl(stranger, direct, "auth whoami"), want: "Unauthorized"},
				{command: kubectl(alice, elsewhere, "auth whoami"), want: "Unauthorized"},
			} {
				if result := harness.Run(t, tc.command); result.Code == 0 || !strings.Contains(result.Stderr, tc.want) {
					t.Errorf("kubectl %s: want %q, got %v", tc.command.Args, tc.want, result)
				}
			}
		})
	}
}

// presignScript prints a token for each pair of a region and an STS host. It
// uses the recipe that people copy into their own tools.
const presignScript = `
import base64, sys
import boto3
from botocore.signers import RequestSigner

session = boto3.session.Session()
for region, host in zip(sys.argv[2::2], sys.argv[3::2]):
    sts = session.client("sts", region_name=region)
    signer = RequestSigner(sts.meta.service_model.service_id, region, "sts", "v4",
                           session.get_credentials(), session.events)
    request = {"method": "GET", "url": f"https://{host}/?Action=GetCallerIdentity&Version=2011-06-15",
               "body": {}, "headers": {"x-k8s-aws-id": sys.argv[1]}, "context": {}}
    url = signer.generate_presigned_url(request, region_name=region, expires_in=60, operation_name="")
    print("k8s-aws-v1." + base64.urlsafe_b64encode(url.encode()).decode().rstrip("="))
`

func TestTokensFromOtherTools(t *testing.T) {
	c, aws, home := sharedCluster(t), awstest.Start(t), t.TempDir()
	c.serve(t, harness.ServerOptions{Config: loginConfig, Env: aws.Env(home)})

	for want, keys := range map[string]awstest.Keys{
		"alice":         aws.User("arn:aws:iam::111122223333:user/alice"),
		"developer:bob": aws.Session(roleARN("Developer"), "bob", time.Hour),
	} {
		kubeconfig := c.kubeconfig(t,
			"{exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: aws, args: [--region, eu-west-1, "+
				"eks, get-token, --cluster-name, "+clusterID+"]}}")
		env := aws.Env(home, append(keys.Env(), "KUBECONFIG="+kubeconfig)...)
		whoami := []string{"auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"}
		got := mustRun(t, harness.Command{Path: "kubectl", Args: whoami, Env: env})
		if got != want {
			t.Errorf("aws eks get-token logs in as %s, want %s", got, want)
		}

		hosts := []string{"sts.amazonaws.com", "sts.ap-southeast-2.amazonaws.com"}
		args := []string{"-c", presignScript, clusterID, "us-east-1", hosts[0], "ap-southeast-2", hosts[1]}
		tokens := strings.Fields(mustRun(t, harness.Command{Path: "python", Args: args, Env: env}))
		for i, host := range hosts {
			aws.ResetCounts()
			if got := c.whoami(t, tokens[i]); got != want {
				t.Errorf("boto3's token for %s logs in as %s, want %s", host, got, want)
			}
			if calls := aws.Requests(awstest.STS); len(calls) != 1 || calls[0].Host != host {
				t.Errorf("boto3's token for %s led to the calls %+v", host, calls)
			}
		}
	}
}
