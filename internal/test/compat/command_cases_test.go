//go:build e2e

package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/kubetest"
)

// Instance metadata gives the region eu-north-1.
const (
	alice = "user/Alice at sts.eu-north-1"
	bob   = "user/Bob at sts.eu-north-1"
	admin = "Admin/N at sts.eu-north-1"

	adminProfile = "[profile p]\nrole_arn = $IAM:role/Admin\nsource_profile = base\nregion = eu-north-1\n"
	mfaProfile   = "[profile p]\nrole_arn = $IAM:role/Guarded\nsource_profile = base\nmfa_serial = $IAM:mfa/bob\nregion = eu-north-1\n"
)

var tokenCases = []commandCase{
	{"token -i test", with{}, same(alice)},
	{"token -itest", with{}, same(alice)},
	{"token -i=test", with{}, same(alice)},
	{"--cluster-id=test token", with{}, same(alice)},
	{"-i test token stray -- --more", with{}, same(alice)},
	{"token -i wrong --cluster-id test", with{}, same(alice)},
	{"token -i wrong", with{}, same("refused")},
	{"token", with{}, same("exit 1")},
	{"token -i", with{}, same("exit 1")},
	{"token -i test --nope", with{}, same("exit 1")},
	{"token --cluster_id test", with{}, same("exit 1")},
	{"token -i test --token-only", with{}, same(alice)},
	{"token -i test --token-only=false", with{}, same(alice)},
	{"token -i test --token-only false", with{}, same(alice)},
	{"token -i test --token-only=yes", with{}, same("exit 1")},
	{"--token-only token -i test", with{}, differs("Looser input", "exit 1", alice)},
	{"token -i test -l json -v debug", with{}, same(alice)},
	{"token -i test --log-format xml --log-verbosity WARN", with{}, same(alice)},
	{"token -i test -v loud", with{}, same("exit 1")},
	{"AWS_IAM_AUTHENTICATOR_LOG_VERBOSITY=loud token -i test", with{}, same("exit 1")},
	{"token -i test --feature-gates AllAlpha=true,AllBeta=false,·IAMIdentityMappingCRD·=·1,", with{}, same(alice)},
	{"token -i test --feature-gates Nope=true", with{}, same("exit 1")},
	{"token -i test --feature-gates SSORoleMatch", with{}, same("exit 1")},
	{"KUBERNETES_AWS_AUTHENTICATOR_CLUSTER_ID=test token", with{}, same(alice)},
	{"KUBERNETES_AWS_AUTHENTICATOR_CLUSTER_ID=wrong token -i test", with{}, same(alice)},
	{"KUBERNETES_AWS_AUTHENTICATOR_CLUSTER_ID=test token -c config.yaml", with{config: "clusterID: wrong"}, same(alice)},
	{"token --config config.yaml", with{config: "{clusterID: test, tokenOnly: true, region: us-west-2, log-verbosity: error}"}, same("user/Alice at sts.us-west-2")},
	{"token -i test -c missing.yaml", with{}, same("exit 1")},
	{"token -i test -c ''", with{}, same(alice)},
	{`KUBERNETES_EXEC_INFO={"apiVersion":"client.authentication.k8s.io/v1"} token -i test`, with{}, same(alice)},
	{`KUBERNETES_EXEC_INFO={"apiVersion":"client.authentication.k8s.io/v1alpha1"} token -i test`, with{}, same(alice)},
	{`KUBERNETES_EXEC_INFO=junk token -i test`, with{}, same(alice)},

	{"token -i test --region us-west-2", with{}, same("user/Alice at sts.us-west-2")},
	{"token -i test --region aws-global", with{}, same("user/Alice at sts")},
	{"token -i test --region cn-north-1", with{caller: "arn:aws-cn:iam::$ACCOUNT:user/Alice"}, same("user/Alice at sts.cn-north-1.amazonaws.com.cn")},
	{"AWS_REGION=us-west-2 AWS_DEFAULT_REGION=us-east-2 token -i test", with{}, same("user/Alice at sts.us-west-2")},
	{"AWS_DEFAULT_REGION=us-east-2 token -i test", with{aws: "[default]\nregion = us-west-1"}, same("user/Alice at sts.us-east-2")},
	{"AWS_REGION=us-east-1 AWS_STS_REGIONAL_ENDPOINTS=legacy token -i test", with{}, same("user/Alice at sts.us-east-1")},
	{"AWS_REGION=us-east-1 AWS_USE_FIPS_ENDPOINT=true token -i test", with{}, same("user/Alice at sts-fips.us-east-1")},
	{"AWS_REGION=us-east-1 AWS_USE_DUALSTACK_ENDPOINT=true token -i test", with{}, same("user/Alice at sts.us-east-1.api.aws")},
	{"AWS_EC2_METADATA_DISABLED=true token -i test", with{}, differs("Metadata switch", alice, "user/Alice at sts.us-east-1")},

	{"token -i test -r $IAM:role/Admin", with{}, same(admin)},
	{"token -i test --role $IAM:role/Admin --session-name bob", with{}, same("Admin/bob at sts.eu-north-1")},
	{"token -i test -r $IAM:role/Vendor --external-id x-1 -s bob", with{}, same("Vendor/bob at sts.eu-north-1")},
	{"token -i test -r $IAM:role/Vendor -e wrong", with{}, same("exit 1")},
	{"token -i test -r $IAM:role/Admin", with{after: func(r *ran) string {
		return regexp.MustCompile(`aws-iam-authenticator/`).FindString(r.aws.Requests("AssumeRole")[0].Header.Get("User-Agent"))
	}}, same("aws-iam-authenticator/")},
	{"token -i test -r junk", with{}, same("exit 1")},
	{"token -i test -r '' -s bob -e x", with{}, same(alice)},
	{"token -i test -r $IAM:role/Admin --forward-session-name", with{caller: "Dev/carol"}, same("Admin/carol at sts.eu-north-1")},
	{"token -i test -r $IAM:role/Admin --forward-session-name", with{}, same(admin)},
	{"token -i test --forward-session-name", with{}, same(alice)},
	{"token -i test -r $IAM:role/Admin --forward-session-name -s bob", with{}, same("exit 1")},
	{"token -i test --forward-session-name -s bob", with{}, same("exit 1")},
	{"DEFAULT_ROLE=$IAM:role/Admin token -i test -c config.yaml", with{config: "role: $IAM:role/Other"}, same(admin)},
	{"token -i test -c config.yaml", with{config: "role: $IAM:role/Vendor\nexternalID: x-1\nsessionName: bob"}, same("Vendor/bob at sts.eu-north-1")},
	{"token -i test -c config.yaml", with{config: "role: $IAM:role/Admin\nforwardSessionName: true", caller: "Dev/carol"}, same("Admin/carol at sts.eu-north-1")},
	{"token -i test -c config.yaml", with{config: "tokenOnly: yes"}, same(alice)},
	{"token -i test -c config.yaml", with{config: "tokenOnly: 2", after: func(r *ran) string { return r.Stdout[:3] }}, differs("Booleans", "k8s", `{"k`)},
	{"token -i test -c config.yaml", with{config: "defaultRole: $IAM:role/Admin"}, differs("defaultRole", alice, admin)},

	{"token -i test", with{caller: gone}, same("exit 1")},
	{"AWS_PROFILE=base token -i test", with{caller: gone}, same(bob)},
	{"AWS_PROFILE=base token -i test", with{}, same(alice)},
	{"AWS_PROFILE=missing token -i test", with{}, same("exit 1")},
	{"AWS_PROFILE=p token -i test", with{caller: gone, aws: adminProfile}, same(admin)},
	{"AWS_PROFILE=p token -i test", with{caller: gone, aws: strings.TrimSuffix(adminProfile, "region = eu-north-1\n")}, differs("AWS files", "exit 1", admin)},
	{"AWS_PROFILE=p token -i test", with{caller: gone, aws: "\ufeff" + adminProfile}, differs("AWS files", "exit 1", admin)},
	{"AWS_PROFILE=p token -i test", with{caller: gone, aws: mfaProfile, stdin: "123456\n"}, same("Guarded/N at sts.eu-north-1")},
	{`KUBERNETES_EXEC_INFO={"apiVersion":"client.authentication.k8s.io/v1","spec":{"interactive":false}} AWS_PROFILE=p token -i test`,
		with{caller: gone, aws: mfaProfile, stdin: "123456\n"}, differs("MFA without a terminal", "Guarded/N at sts.eu-north-1", "exit 1")},
	{"AWS_REGION=eu-north-1 AWS_ROLE_ARN=$IAM:role/Pod AWS_ROLE_SESSION_NAME=pod AWS_WEB_IDENTITY_TOKEN_FILE=jwt token -i test",
		with{caller: gone, before: func(s *side) { s.write("jwt", "web-token") }}, same("Pod/pod at sts.eu-north-1")},
	{"token -i test", with{caller: gone, before: instanceRole}, same("Node/i-1 at sts.eu-north-1")},
	{"token -i test", with{after: (*ran).lifetime}, same("15 minutes")},
	{"token -i test", with{caller: gone, aws: "[default]\ncredential_process = cat keys.json", before: shortKeys, after: (*ran).lifetime}, differs("Token lifetime", "15 minutes", "5 minutes")},
	{"token -i test --profile base", with{}, differs("New flags", "exit 1", bob)},

	{"token -i test --cache", with{}, same(alice)},
	{"AWS_PROFILE=p token -i test -c config.yaml", with{caller: gone, aws: adminProfile, config: "cache: true", runs: 2, after: calls("AssumeRole")}, same("exit 0, calls: 1")},
	{"token -i test --cache -r $IAM:role/Admin", with{runs: 2, after: calls("AssumeRole")}, differs("Credential cache", "exit 0, calls: 4", "exit 0, calls: 1")},
}

func instanceRole(s *side) {
	s.aws.SetIMDS(awstest.IMDSConfig{Region: "eu-north-1", Keys: s.aws.Session(iam+":role/Node", "i-1", time.Hour)})
}

func shortKeys(s *side) {
	k := s.aws.Session(iam+":role/Dev", "alice", 7*time.Minute)
	s.write("keys.json", fmt.Sprintf(`{"Version": 1, "AccessKeyId": %q, "SecretAccessKey": %q, "SessionToken": %q, "Expiration": %q}`,
		k.AccessKeyID, k.SecretAccessKey, k.SessionToken, k.Expires.Format(time.RFC3339)))
}

var verifyCases = []commandCase{
	{"verify -i test -t $TOKEN", with{}, same("ok")},
	{"verify -i test --token $TOKEN --output json", with{caller: "Dev/bob@example.com"}, same("ok")},
	{"verify -i test -t $TOKEN -o yaml", with{caller: "$IAM:root"}, same("ok")},
	{"verify -i test -t $TOKEN -ojson", with{caller: "$STS:federated-user/fred"}, same("ok")},
	{"verify -c config.yaml -t $TOKEN", with{config: "clusterID: test", caller: "user/ops/Alice"}, same("ok")},
	{"verify -i test -t $TOKEN --partition aws-cn", with{caller: "arn:aws-cn:iam::$ACCOUNT:user/Alice"}, same("ok")},
	{"verify -i test -t $TOKEN -c config.yaml", with{config: "server: {partition: aws-cn}"}, differs("Partition in verify", "ok", "exit 1")},
	{"verify -i test -t $TOKEN --partition aws-cn", with{}, same("exit 1")},
	{"verify -i test -t $TOKEN --partition mars", with{}, same("exit 1")},
	{"verify -i wrong -t $TOKEN", with{}, same("exit 1")},
	{"verify -t $TOKEN", with{}, same("exit 1")},
	{"verify -i test", with{}, same("exit 1")},
	{"verify -i test -t junk", with{}, same("exit 1")},
}

const stateFiles = ".kubeconfig cert.pem key.pem"

var initCases = []commandCase{
	{"init -i test", with{}, same(stateFiles)},
	{"init -i test", with{runs: 2}, same(stateFiles)},
	{"init", with{}, same("exit 1")},
	{"init -i test --hostname auth.example", with{}, same(stateFiles)},
	{"init -i test --hostname 10.0.0.1 --address 127.0.0.1", with{}, same(stateFiles)},
	{"init -i test --hostname ''", with{}, differs("Hostname and port", stateFiles, "exit 1")},
	{"init -c config.yaml", with{config: "{clusterID: test, server: {hostname: auth.example, port: 8443, address: 10.0.0.1}}"}, same(stateFiles)},
	{"init -i test -c config.yaml", with{config: "server.port: '8443'"}, same(stateFiles)},
	{"init -i test -c config.yaml", with{config: "server.port: 8443.5"}, same(stateFiles)},
	{"init -i test -c config.yaml", with{config: "server.port: 8.443e3"}, same(stateFiles)},
	{"init -i test -c config.yaml", with{config: "server.port: '8443.00'"}, same(stateFiles)},
	{"init -i test -c config.yaml", with{config: "server.port: 010000"}, same(stateFiles)},
	{"init -i test -c config.yaml", with{config: "server.port: 70000"}, differs("Hostname and port", stateFiles, "exit 1")},
	{"init -i test -c config.yaml", with{config: "server: {stateDir: ., generateKubeconfig: a.kubeconfig}"}, same(stateFiles)},
	{"init -i test -c config.yaml", with{config: "server: {kubeconfigPregenerated: true}"}, same(stateFiles)},
	{"init -i test -c config.yaml", with{config: "server: {backendMode: [Nope]}"}, differs("Looser input", "exit 1", stateFiles)},
	{"init -i test -c config.yaml --feature-gates ConfiguredInitDirectories=true",
		with{config: "server: {stateDir: state, generateKubeconfig: a.kubeconfig}", before: func(s *side) { s.write("state/keep", "x") }}, same("a.kubeconfig state/cert.pem state/key.pem")},
	{"init -i test --address 10.0.0.1", with{after: func(r *ran) string {
		text, err := os.ReadFile(filepath.Join(r.dir, "cert.pem"))
		r.must(err)
		cert := r.certificate(text)
		return fmt.Sprint(cert.PublicKeyAlgorithm, cert.IPAddresses)
	}}, differs("New certificates", "RSA [127.0.0.1]", "ECDSA [10.0.0.1]")},
	{"init -i test", with{after: (*ran).streams}, differs("Output streams", "stdout stderr", "stderr")},
}

const (
	addRole = "add role --kubeconfig kubeconfig --prompt=false "
	addUser = "add user --kubeconfig kubeconfig --prompt=false "
)

var oneRole = with{awsAuth: map[string]string{"mapRoles": devYAML}}

var addCases = []commandCase{
	{addRole + "--rolearn $IAM:role/Ops --username ops --groups a,b --groups c", oneRole, same("dev ops")},
	{addRole + `--rolearn $IAM:role/Ops --username ops:{{SessionName}} --groups "a,b",true`, oneRole, same("dev ops:{{SessionName}}")},
	{addRole + "--sso permissionSetName=Ops,accountID=$ACCOUNT --username ops --groups a", oneRole, differs("What add accepts", "exit 2", "dev ops")},
	{addUser + "--userarn $IAM:user/Bob --username bob --groups a", oneRole, same("dev bob")},
	{addRole + "--rolearn $IAM:role/Dev --username again --groups a", oneRole, same("exit 1")},
	{addRole + "--rolearn $IAM:role/Ops --username ops", oneRole, differs("What add accepts", "exit 1", "dev ops")},
	{addRole + "--rolearn $IAM:role/Ops --groups a", oneRole, same("exit 1")},
	{addRole + "--rolearn junk --username ops --groups a", oneRole, differs("What add accepts", "dev ops", "exit 1")},
	{addUser + "--username bob --groups a", oneRole, same("exit 1")},
	{addRole + "--rolearn $IAM:role/Ops --username ops --groups a", with{}, differs("What add accepts", "exit 1", "ops")},
	{"add --prompt=false --kubeconfig elsewhere --kubeconfig-context test user --userarn $IAM:user/Bob --username bob --groups a", oneRole, same("dev bob")},
	{"add user --prompt=false --kubeconfig elsewhere --master-url $API --userarn $IAM:user/Bob --username bob --groups a", oneRole, same("dev bob")},
	{"KUBECONFIG=kubeconfig add user --prompt=false --userarn $IAM:user/Bob --username bob --groups a", oneRole, differs("What add accepts", "exit 1", "dev bob")},
	{"add user --kubeconfig kubeconfig --userarn $IAM:user/Bob --username bob --groups a", with{awsAuth: oneRole.awsAuth, after: (*ran).edited}, same("dev")},
	{addRole + "--rolearn $IAM:role/Ops --username ops --groups a", with{awsAuth: map[string]string{"mapRoles": "# kept\n" + devYAML, "other": "kept"}, after: func(r *ran) string {
		field := func(key string) string { return r.api.Field(kubetest.ConfigMaps, "aws-auth", "data", key) }
		return fmt.Sprint(strings.Count(field("mapRoles")+field("other"), "kept"), " kept")
	}}, differs("Edits by add", "0 kept", "2 kept")},
}

var otherCases = []commandCase{
	{"version", with{}, same("Version")},
	{"version --output yaml", with{}, same("version")},
	{"version --short", with{}, same("text")},
	{"version -s", with{}, same("text")},
	{"version -so yaml", with{}, same("text")},
	{"version -o xml", with{}, differs("Usage errors", "nothing", "exit 1")},
	{"version -c missing.yaml", with{after: (*ran).streams}, differs("Output streams", "stdout", "stderr")},
	{"version -c missing.yaml", with{}, same("exit 1")},
	{"", with{}, same("help")},
	{"--help", with{}, same("help")},
	{"help token", with{}, same("help")},
	{"help add role", with{}, same("help")},
	{"help nope", with{}, differs("Usage errors", "nothing", "exit 1")},
	{"server -h", with{}, same("help")},
	{"add", with{}, same("help")},
	{"add nope", with{}, differs("Usage errors", "help", "exit 1")},
	{"completion", with{}, differs("Usage errors", "help", "exit 1")},
	{"completion bash --no-descriptions", with{}, same("text")},
	{"completion zsh --no-descriptions", with{}, same("text")},
	{"completion fish --no-descriptions", with{}, same("text")},
	{"completion powershell --no-descriptions", with{}, same("text")},
	{"__complete ver", with{}, differs("Completion scripts", "text", "exit 1")},
	{"tokn", with{}, same("exit 1")},
	{"--version", with{}, same("exit 1")},
	{"server", with{}, same("exit 1")},
	{"server -i test --port x", with{}, same("exit 1")},
	{"validate -c config.yaml", with{config: "clusterID: test"}, differs("New commands", "exit 1", "text")},
}
