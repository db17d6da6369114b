//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

// A motoServer stands in for EC2 and IAM. STS stays the local AWS's, which checks signatures.
type motoServer struct {
	url string
	env []string // for the server, and for the AWS CLI
}

func startMoto(t *testing.T, aws *awstest.AWS) motoServer {
	home, port := t.TempDir(), fmt.Sprint(reservePort())
	command := harness.Command{Path: "moto_server", Args: []string{"-H", "127.0.0.1", "-p", port}, Env: aws.Env(home)}
	process, err := command.Start(filepath.Join(home, "moto.log"))
	must(t, err)
	t.Cleanup(func() { process.Stop() })
	harness.Eventually(t, func() error {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		if err != nil {
			return fmt.Errorf("%w; moto's log:\n%s", err, process.Log())
		}
		return conn.Close()
	})
	settings := append(aws.Session(roleARN("ControlPlane"), "server", time.Hour).Env(),
		"AWS_REGION=eu-west-1",
		"AWS_ENDPOINT_URL_EC2=http://127.0.0.1:"+port,
		"AWS_ENDPOINT_URL_IAM=http://127.0.0.1:"+port)
	return motoServer{url: "http://127.0.0.1:" + port, env: aws.Env(home, settings...)}
}

// run runs the AWS CLI with arguments that hold no spaces, and returns its output as text.
func (m motoServer) run(t *testing.T, args string) string {
	t.Helper()
	return strings.TrimSpace(mustRun(t, harness.Command{
		Path:    "aws",
		Args:    strings.Fields(args + " --output text"),
		Env:     m.env,
		Timeout: 3 * harness.Patience,
	}))
}

// launch starts an instance, and returns its ID and its private DNS name.
func (m motoServer) launch(t *testing.T, flags string) (id, name string) {
	t.Helper()
	out := m.run(t, "ec2 run-instances --image-id ami-12345678 --query Instances[0].[InstanceId,PrivateDnsName] "+flags)
	id, name, _ = strings.Cut(out, "\t")
	return id, name
}

// ec2WithProfileID gives the URL of moto's EC2 with one fault mended. As the ID of an
// instance's profile, moto gives that of the association, and AWS the profile's own.
func (m motoServer) ec2WithProfileID(t *testing.T, profileID string) string {
	target, err := url.Parse(m.url)
	must(t, err)
	associationID := regexp.MustCompile(`iip-assoc-[0-9a-f]+`)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(reply *http.Response) error {
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		reply.Body = io.NopCloser(bytes.NewReader(associationID.ReplaceAll(body, []byte(profileID))))
		reply.Header.Del("Content-Length")
		return err
	}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return server.URL
}

// withID gives keys the principal ID that moto has made up for their user or role.
func withID(aws *awstest.AWS, keys awstest.Keys, id string) awstest.Keys {
	keys.UserID = id
	return aws.AddKeys(keys)
}

func TestGroupsAndVerifiedNodesWithMoto(t *testing.T) {
	const motoIAM = "arn:aws:iam::123456789012:"
	c, aws := sharedCluster(t), awstest.Start(t)
	m := startMoto(t, aws)
	aliceID := m.run(t, "iam create-user --user-name alice --path /staff/ --query User.UserId")
	m.run(t, "iam create-group --group-name Developers --path /eng/")
	m.run(t, "iam add-user-to-group --user-name alice --group-name Developers")
	roleID := m.run(t, "iam create-role --role-name Node --assume-role-policy-document {} --query Role.RoleId")
	profileID := m.run(t, "iam create-instance-profile --instance-profile-name workers --path /eks/ "+
		"--query InstanceProfile.InstanceProfileId")
	m.run(t, "iam add-role-to-instance-profile --instance-profile-name workers --role-name Node")
	node, name := m.launch(t, "--iam-instance-profile Name=workers")
	bare, _ := m.launch(t, "")

	env := append(m.env, "AWS_ENDPOINT_URL_EC2="+m.ec2WithProfileID(t, profileID))
	s := c.serve(t, harness.ServerOptions{Env: env, Config: `server:
  verifyNodes: true
  mapGroups:
  - {grouparn: "` + motoIAM + `group/Developers", username: "iam:{{UserName}}"}
  mapRoles:
  - {rolearn: "` + motoIAM + `role/Node", username: "system:node:{{EC2PrivateDNSName}}"}
`})
	wantRefusal := func(keys awstest.Keys) {
		t.Helper()
		if review, err := s.Review(freshToken(keys)); err != nil || review.Code != 403 {
			t.Errorf("%s gets %+v, %v; want 403", keys.ARN, review, err)
		}
	}
	c.wantLogin(t, withID(aws, aws.User(motoIAM+"user/staff/alice"), aliceID), "iam:alice")
	wantRefusal(aws.User(motoIAM + "user/staff/alice")) // under another ID
	wantRefusal(aws.User(motoIAM + "user/nobody"))

	session := func(roleID, instance string) awstest.Keys {
		return withID(aws, aws.Session(motoIAM+"role/Node", instance, time.Hour), roleID+":"+instance)
	}
	c.wantLogin(t, session(roleID, node), "system:node:"+name)
	wantRefusal(session("AROAOTHER", node))
	wantRefusal(session(roleID, bare))
	if calls := aws.Calls(awstest.IAM) + aws.Calls(awstest.EC2); calls > 0 {
		t.Errorf("%d calls missed moto", calls)
	}
}

// The test takes a minute, since that is how long an answer from IAM is kept.
func TestJoiningAndLeavingAGroup(t *testing.T) {
	const group = "arn:aws:iam::111122223333:group/Developers"
	const kept = time.Minute
	c, aws := sharedCluster(t), awstest.Start(t)
	joiner := aws.User("arn:aws:iam::111122223333:user/joiner")
	leaver := aws.User("arn:aws:iam::111122223333:user/leaver")
	aws.AddIAMUser(awstest.IAMUser{ARN: joiner.ARN})
	aws.AddIAMUser(awstest.IAMUser{ARN: leaver.ARN, Groups: []string{group}})
	c.apply(t, `apiVersion: v1
kind: ConfigMap
metadata: {name: aws-auth, namespace: kube-system}
data:
  mapGroups: |
    - grouparn: `+group+`
      username: iam:{{UserName}}
`)
	awaitReady(t, c.serve(t, harness.ServerOptions{
		Args: []string{"--backend-mode", "EKSConfigMap", "--kubeconfig", c.adminKubeconfig},
		Env:  aws.Env(t.TempDir(), aws.Session(roleARN("ControlPlane"), "server", time.Hour).Env()...),
	}))
	c.wantLogin(t, joiner, unauthorized)
	c.wantLogin(t, leaver, "iam:leaver")

	aws.AddIAMUser(awstest.IAMUser{ARN: joiner.ARN, Groups: []string{group}})
	aws.AddIAMUser(awstest.IAMUser{ARN: leaver.ARN})
	time.Sleep(kept)
	c.wantLogin(t, joiner, "iam:joiner")
	c.wantLogin(t, leaver, unauthorized)
}
