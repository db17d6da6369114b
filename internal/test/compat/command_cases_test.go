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
	mfaProfile   = "[profile p]\nrole_arn = $IAM:role/Guarded\nsource_profile = base\nmfa_serial = " +
		"$IAM:mfa/bob\nregion = eu-north-1\n"
)

var tokenCases = []commandCase{
	{line: "token -i test", verdict: same(alice)},
	{line: "token -itest", verdict: same(alice)},
	{line: "token -i=test", verdict: same(alice)},
	{line: "--cluster-id=test token", verdict: same(alice)},
	{line: "-i test token stray -- --more", verdict: same(alice)},
	{line: "token -i wrong --cluster-id test", verdict: same(alice)},
	{line: "token -i wrong", verdict: same("refused")},
	{line: "token", verdict: same("exit 1")},
	{line: "token -i", verdict: same("exit 1")},
	{line: "token -i test --nope", verdict: same("exit 1")},
	{line: "token --cluster_id test", verdict: same("exit 1")},
	{line: "token -i test --token-only", verdict: same(alice)},
	{line: "token -i test --token-only=false", verdict: same(alice)},
	{line: "token -i test --token-only false", verdict: same(alice)},
	{line: "token -i test --token-only=yes", verdict: same("exit 1")},
	{line: "--token-only token -i test", verdict: differs("Looser input", "exit 1", alice)},
	{line: "token -i test -l json -v debug", verdict: same(alice)},
	{line: "token -i test --log-format xml --log-verbosity WARN", verdict: same(alice)},
	{line: "token -i test -v loud", verdict: same("exit 1")},
	{line: "AWS_IAM_AUTHENTICATOR_LOG_VERBOSITY=loud token -i test", verdict: same("exit 1")},
	{
		line:    "token -i test --feature-gates AllAlpha=true,AllBeta=false,·IAMIdentityMappingCRD·=·1,",
		verdict: same(alice),
	},
	{line: "token -i test --feature-gates Nope=true", verdict: same("exit 1")},
	{line: "token -i test --feature-gates SSORoleMatch", verdict: same("exit 1")},
	{line: "KUBERNETES_AWS_AUTHENTICATOR_CLUSTER_ID=test token", verdict: same(alice)},
	{line: "KUBERNETES_AWS_AUTHENTICATOR_CLUSTER_ID=wrong token -i test", verdict: same(alice)},
	{
		line:    "KUBERNETES_AWS_AUTHENTICATOR_CLUSTER_ID=test token -c config.yaml",
		with:    with{config: "clusterID: wrong"},
		verdict: same(alice),
	},
	{
		line:    "token --config config.yaml",
		with:    with{config: "{clusterID: test, tokenOnly: true, region: us-west-2, log-verbosity: error}"},
		verdict: same("user/Alice at sts.us-west-2"),
	},
	{line: "token -i test -c missing.yaml", verdict: same("exit 1")},
	{line: "token -i test -c ''", verdict: same(alice)},
	{line: `KUBERNETES_EXEC_INFO={"apiVersion":"client.authentication.k8s.io/v1"} token -i test`, verdict: same(alice)},
	{
		line:    `KUBERNETES_EXEC_INFO={"apiVersion":"client.authentication.k8s.io/v1alpha1"} token -i test`,
		verdict: same(alice),
	},
	{line: `KUBERNETES_EXEC_INFO=junk token -i test`, verdict: same(alice)},

	{line: "token -i test --region us-west-2", verdict: same("user/Alice at sts.us-west-2")},
	{line: "token -i test --region aws-global", verdict: same("user/Alice at sts")},
	{
		line:    "token -i test --region cn-north-1",
		with:    with{caller: "arn:aws-cn:iam::$ACCOUNT:user/Alice"},
		verdict: same("user/Alice at sts.cn-north-1.amazonaws.com.cn"),
	},
	{
		line:    "AWS_REGION=us-west-2 AWS_DEFAULT_REGION=us-east-2 token -i test",
		verdict: same("user/Alice at sts.us-west-2"),
	},
	{
		line:    "AWS_DEFAULT_REGION=us-east-2 token -i test",
		with:    with{aws: "[default]\nregion = us-west-1"},
		verdict: same("user/Alice at sts.us-east-2"),
	},
	{
		line:    "AWS_REGION=us-east-1 AWS_STS_REGIONAL_ENDPOINTS=legacy token -i test",
		verdict: same("user/Alice at sts.us-east-1"),
	},
	{
		line:    "AWS_REGION=us-east-1 AWS_USE_FIPS_ENDPOINT=true token -i test",
		verdict: same("user/Alice at sts-fips.us-east-1"),
	},
	{
		line:    "AWS_REGION=us-east-1 AWS_USE_DUALSTACK_ENDPOINT=true token -i test",
		verdict: same("user/Alice at sts.us-east-1.api.aws"),
	},
	{
		line:    "AWS_EC2_METADATA_DISABLED=true token -i test",
		verdict: differs("Metadata switch", alice, "user/Alice at sts.us-east-1"),
	},

	{line: "token -i test -r $IAM:role/Admin", verdict: same(admin)},
	{line: "token -i test --role $IAM:role/Admin --session-name bob", verdict: same("Admin/bob at sts.eu-north-1")},
	{line: "token -i test -r $IAM:role/Vendor --external-id x-1 -s bob", verdict: same("Vendor/bob at sts.eu-north-1")},
	{line: "token -i test -r $IAM:role/Vendor -e wrong", verdict: same("exit 1")},
	{line: "token -i test -r $IAM:role/Admin", with: with{after: func(r *ran) string {
		return regexp.MustCompile(`aws-iam-authenticator/`).FindString(
			r.aws.Requests("AssumeRole")[0].Header.Get("User-Agent"))
	}}, verdict: same("aws-iam-authenticator/")},
	{line: "token -i test -r junk", verdict: same("exit 1")},
	{line: "token -i test -r '' -s bob -e x", verdict: same(alice)},
	{
		line:    "token -i test -r $IAM:role/Admin --forward-session-name",
		with:    with{caller: "Dev/carol"},
		verdict: same("Admin/carol at sts.eu-north-1"),
	},
	{line: "token -i test -r $IAM:role/Admin --forward-session-name", verdict: same(admin)},
	{line: "token -i test --forward-session-name", verdict: same(alice)},
	{line: "token -i test -r $IAM:role/Admin --forward-session-name -s bob", verdict: same("exit 1")},
	{line: "token -i test --forward-session-name -s bob", verdict: same("exit 1")},
	{
		line:    "DEFAULT_ROLE=$IAM:role/Admin token -i test -c config.yaml",
		with:    with{config: "role: $IAM:role/Other"},
		verdict: same(admin),
	},
	{
		line:    "token -i test -c config.yaml",
		with:    with{config: "role: $IAM:role/Vendor\nexternalID: x-1\nsessionName: bob"},
		verdict: same("Vendor/bob at sts.eu-north-1"),
	},
	{
		line:    "token -i test -c config.yaml",
		with:    with{config: "role: $IAM:role/Admin\nforwardSessionName: true", caller: "Dev/carol"},
		verdict: same("Admin/carol at sts.eu-north-1"),
	},
	{line: "token -i test -c config.yaml", with: with{config: "tokenOnly: yes"}, verdict: same(alice)},
	{
		line:    "token -i test -c config.yaml",
		with:    with{config: "tokenOnly: 2", after: func(r *ran) string { return r.Stdout[:3] }},
		verdict: differs("Booleans", "k8s", `{"k`),
	},
	{
		line:    "token -i test -c config.yaml",
		with:    with{config: "defaultRole: $IAM:role/Admin"},
		verdict: differs("defaultRole", alice, admin),
	},

	{line: "token -i test", with: with{caller: gone}, verdict: same("exit 1")},
	{line: "AWS_PROFILE=base token -i test", with: with{caller: gone}, verdict: same(bob)},
	{line: "AWS_PROFILE=base token -i test", verdict: same(alice)},
	{line: "AWS_PROFILE=missing token -i test", verdict: same("exit 1")},
	{line: "AWS_PROFILE=p token -i test", with: with{caller: gone, aws: adminProfile}, verdict: same(admin)},
	{
		line:    "AWS_PROFILE=p token -i test",
		with:    with{caller: gone, aws: strings.TrimSuffix(adminProfile, "region = eu-north-1\n")},
		verdict: differs("AWS files", "exit 1", admin),
	},
	{
		line:    "AWS_PROFILE=p token -i test",
		with:    with{caller: gone, aws: "\ufeff" + adminProfile},
		verdict: differs("AWS files", "exit 1", admin),
	},
	{
		line:    "AWS_PROFILE=p token -i test",
		with:    with{caller: gone, aws: mfaProfile, stdin: "123456\n"},
		verdict: same("Guarded/N at sts.eu-north-1"),
	},
	{
		line: `KUBERNETES_EXEC_INFO={"apiVersion":"client.authentication.k8s.io/v1","spec":{"interactive":false}} ` +
			`AWS_PROFILE=p token -i test`,
		with:    with{caller: gone, aws: mfaProfile, stdin: "123456\n"},
		verdict: differs("MFA without a terminal", "Guarded/N at sts.eu-north-1", "exit 1"),
	},
	{
		line: "AWS_REGION=eu-north-1 AWS_ROLE_ARN=$IAM:role/Pod AWS_ROLE_SESSION_NAME=pod " +
			"AWS_WEB_IDENTITY_TOKEN_FILE=jwt token -i test",
		with:    with{caller: gone, before: func(s *side) { s.write("jwt", "web-token") }},
		verdict: same("Pod/pod at sts.eu-north-1"),
	},
	{
		line:    "token -i test",
		with:    with{caller: gone, before: instanceRole},
		verdict: same("Node/i-1 at sts.eu-north-1"),
	},
	{line: "token -i test", with: with{after: (*ran).lifetime}, verdict: same("15 minutes")},
	{
		line: "token -i test",
		with: with{
			caller: gone,
			aws:    "[default]\ncredential_process = cat keys.json",
			before: shortKeys,
			after:  (*ran).lifetime,
		},
		verdict: differs("Token lifetime", "15 minutes", "5 minutes"),
	},
	{line: "token -i test --profile base", verdict: differs("New flags", "exit 1", bob)},

	{line: "token -i test --cache", verdict: same(alice)},
	{
		line:    "AWS_PROFILE=p token -i test -c config.yaml",
		with:    with{caller: gone, aws: adminProfile, config: "cache: true", runs: 2, after: calls("AssumeRole")},
		verdict: same("exit 0, calls: 1"),
	},
	{
		line:    "token -i test --cache -r $IAM:role/Admin",
		with:    with{runs: 2, after: calls("AssumeRole")},
		verdict: differs("Credential cache", "exit 0, calls: 4", "exit 0, calls: 1"),
	},
}

func instanceRole(s *side) {
	s.aws.SetIMDS(awstest.IMDSConfig{Region: "eu-north-1", Keys: s.aws.Session(iam+":role/Node", "i-1", time.Hour)})
}

func shortKeys(s *side) {
	k := s.aws.Session(iam+":role/Dev", "alice", 7*time.Minute)
	s.write("keys.json",
		fmt.Sprintf(`{"Version": 1, "AccessKeyId": %q, "SecretAccessKey": %q, "SessionToken": %q, "Expiration": %q}`,
			k.AccessKeyID, k.SecretAccessKey, k.SessionToken, k.Expires.Format(time.RFC3339)))
}

var verifyCases = []commandCase{
	{line: "verify -i test -t $TOKEN", verdict: same("ok")},
	{
		line:    "verify -i test --token $TOKEN --output json",
		with:    with{caller: "Dev/bob@example.com"},
		verdict: same("ok"),
	},
	{line: "verify -i test -t $TOKEN -o yaml", with: with{caller: "$IAM:root"}, verdict: same("ok")},
	{line: "verify -i test -t $TOKEN -ojson", with: with{caller: "$STS:federated-user/fred"}, verdict: same("ok")},
	{
		line:    "verify -c config.yaml -t $TOKEN",
		with:    with{config: "clusterID: test", caller: "user/ops/Alice"},
		verdict: same("ok"),
	},
	{
		line:    "verify -i test -t $TOKEN --partition aws-cn",
		with:    with{caller: "arn:aws-cn:iam::$ACCOUNT:user/Alice"},
		verdict: same("ok"),
	},
	{
		line:    "verify -i test -t $TOKEN -c config.yaml",
		with:    with{config: "server: {partition: aws-cn}"},
		verdict: differs("Partition in verify", "ok", "exit 1"),
	},
	{line: "verify -i test -t $TOKEN --partition aws-cn", verdict: same("exit 1")},
	{line: "verify -i test -t $TOKEN --partition mars", verdict: same("exit 1")},
	{line: "verify -i wrong -t $TOKEN", verdict: same("exit 1")},
	{line: "verify -t $TOKEN", verdict: same("exit 1")},
	{line: "verify -i test", verdict: same("exit 1")},
	{line: "verify -i test -t junk", verdict: same("exit 1")},
}

const stateFiles = ".kubeconfig cert.pem key.pem"

var initCases = []commandCase{
	{line: "init -i test", verdict: same(stateFiles)},
	{line: "init -i test", with: with{runs: 2}, verdict: same(stateFiles)},
	{line: "init", verdict: same("exit 1")},
	{line: "init -i test --hostname auth.example", verdict: same(stateFiles)},
	{line: "init -i test --hostname 10.0.0.1 --address 127.0.0.1", verdict: same(stateFiles)},
	{line: "init -i test --hostname ''", verdict: differs("Hostname and port", stateFiles, "exit 1")},
	{
		line:    "init -c config.yaml",
		with:    with{config: "{clusterID: test, server: {hostname: auth.example, port: 8443, address: 10.0.0.1}}"},
		verdict: same(stateFiles),
	},
	{line: "init -i test -c config.yaml", with: with{config: "server.port: '8443'"}, verdict: same(stateFiles)},
	{line: "init -i test -c config.yaml", with: with{config: "server.port: 8443.5"}, verdict: same(stateFiles)},
	{line: "init -i test -c config.yaml", with: with{config: "server.port: 8.443e3"}, verdict: same(stateFiles)},
	{line: "init -i test -c config.yaml", with: with{config: "server.port: '8443.00'"}, verdict: same(stateFiles)},
	{line: "init -i test -c config.yaml", with: with{config: "server.port: 010000"}, verdict: same(stateFiles)},
	{
		line:    "init -i test -c config.yaml",
		with:    with{config: "server.port: 70000"},
		verdict: differs("Hostname and port", stateFiles, "exit 1"),
	},
	{
		line:    "init -i test -c config.yaml",
		with:    with{config: "server: {stateDir: ., generateKubeconfig: a.kubeconfig}"},
		verdict: same(stateFiles),
	},
	{
		line:    "init -i test -c config.yaml",
		with:    with{config: "server: {kubeconfigPregenerated: true}"},
		verdict: same(stateFiles),
	},
	{
		line:    "init -i test -c config.yaml",
		with:    with{config: "server: {backendMode: [Nope]}"},
		verdict: differs("Looser input", "exit 1", stateFiles),
	},
	{
		line: "init -i test -c config.yaml --feature-gates ConfiguredInitDirectories=true",
		with: with{
			config: "server: {stateDir: state, generateKubeconfig: a.kubeconfig}",
			before: func(s *side) { s.write("state/keep", "x") },
		},
		verdict: same("a.kubeconfig state/cert.pem state/key.pem"),
	},
	{line: "init -i test --address 10.0.0.1", with: with{after: func(r *ran) string {
		text, err := os.ReadFile(filepath.Join(r.dir, "cert.pem"))
		r.must(err)
		cert := r.certificate(text)
		return fmt.Sprint(cert.PublicKeyAlgorithm, cert.IPAddresses)
	}}, verdict: differs("New certificates", "RSA [127.0.0.1]", "ECDSA [10.0.0.1]")},
	{
		line:    "init -i test",
		with:    with{after: (*ran).streams},
		verdict: differs("Output streams", "stdout stderr", "stderr"),
	},
}

const (
	addRole = "add role --kubeconfig kubeconfig --prompt=false "
	addUser = "add user --kubeconfig kubeconfig --prompt=false "
)

var oneRole = with{awsAuth: map[string]string{"mapRoles": devYAML}}

var addCases = []commandCase{
	{
		line:    addRole + "--rolearn $IAM:role/Ops --username ops --groups a,b --groups c",
		with:    oneRole,
		verdict: same("dev ops"),
	},
	{
		line:    addRole + `--rolearn $IAM:role/Ops --username ops:{{SessionName}} --groups "a,b",true`,
		with:    oneRole,
		verdict: same("dev ops:{{SessionName}}"),
	},
	{
		line:    addRole + "--sso permissionSetName=Ops,accountID=$ACCOUNT --username ops --groups a",
		with:    oneRole,
		verdict: differs("What add accepts", "exit 2", "dev ops"),
	},
	{line: addUser + "--userarn $IAM:user/Bob --username bob --groups a", with: oneRole, verdict: same("dev bob")},
	{line: addRole + "--rolearn $IAM:role/Dev --username again --groups a", with: oneRole, verdict: same("exit 1")},
	{
		line:    addRole + "--rolearn $IAM:role/Ops --username ops",
		with:    oneRole,
		verdict: differs("What add accepts", "exit 1", "dev ops"),
	},
	{line: addRole + "--rolearn $IAM:role/Ops --groups a", with: oneRole, verdict: same("exit 1")},
	{
		line:    addRole + "--rolearn junk --username ops --groups a",
		with:    oneRole,
		verdict: differs("What add accepts", "dev ops", "exit 1"),
	},
	{line: addUser + "--username bob --groups a", with: oneRole, verdict: same("exit 1")},
	{
		line:    addRole + "--rolearn $IAM:role/Ops --username ops --groups a",
		verdict: differs("What add accepts", "exit 1", "ops"),
	},
	{
		line: "add --prompt=false --kubeconfig elsewhere --kubeconfig-context test user " +
			"--userarn $IAM:user/Bob --username bob --groups a",
		with:    oneRole,
		verdict: same("dev bob"),
	},
	{
		line: "add user --prompt=false --kubeconfig elsewhere --master-url $API --userarn $IAM:user/Bob " +
			"--username bob --groups a",
		with:    oneRole,
		verdict: same("dev bob"),
	},
	{
		line:    "KUBECONFIG=kubeconfig add user --prompt=false --userarn $IAM:user/Bob --username bob --groups a",
		with:    oneRole,
		verdict: differs("What add accepts", "exit 1", "dev bob"),
	},
	{
		line:    "add user --kubeconfig kubeconfig --userarn $IAM:user/Bob --username bob --groups a",
		with:    with{awsAuth: oneRole.awsAuth, after: (*ran).edited},
		verdict: same("dev"),
	},
	{
		line: addRole + "--rolearn $IAM:role/Ops --username ops --groups a",
		with: with{
			awsAuth: map[string]string{"mapRoles": "# kept\n" + devYAML, "other": "kept"},
			after: func(r *ran) string {
				field := func(key string) string { return r.api.Field(kubetest.ConfigMaps, "aws-auth", "data", key) }
				return fmt.Sprint(strings.Count(field("mapRoles")+field("other"), "kept"), " kept")
			},
		},
		verdict: differs("Edits by add", "0 kept", "2 kept"),
	},
}

var otherCases = []commandCase{
	{line: "version", verdict: same("Version")},
	{line: "version --output yaml", verdict: same("version")},
	{line: "version --short", verdict: same("text")},
	{line: "version -s", verdict: same("text")},
	{line: "version -so yaml", verdict: same("text")},
	{line: "version -o xml", verdict: differs("Usage errors", "nothing", "exit 1")},
	{
		line:    "version -c missing.yaml",
		with:    with{after: (*ran).streams},
		verdict: differs("Output streams", "stdout", "stderr"),
	},
	{line: "version -c missing.yaml", verdict: same("exit 1")},
	{line: "", verdict: same("help")},
	{line: "--help", verdict: same("help")},
	{line: "help token", verdict: same("help")},
	{line: "help add role", verdict: same("help")},
	{line: "help nope", verdict: differs("Usage errors", "nothing", "exit 1")},
	{line: "server -h", verdict: same("help")},
	{line: "add", verdict: same("help")},
	{line: "add nope", verdict: differs("Usage errors", "help", "exit 1")},
	{line: "completion", verdict: differs("Usage errors", "help", "exit 1")},
	{line: "completion bash --no-descriptions", verdict: same("text")},
	{line: "completion zsh --no-descriptions", verdict: same("text")},
	{line: "completion fish --no-descriptions", verdict: same("text")},
	{line: "completion powershell --no-descriptions", verdict: same("text")},
	{line: "__complete ver", verdict: differs("Completion scripts", "text", "exit 1")},
	{line: "tokn", verdict: same("exit 1")},
	{line: "--version", verdict: same("exit 1")},
	{line: "server", verdict: same("exit 1")},
	{line: "server -i test --port x", verdict: same("exit 1")},
	{
		line:    "validate -c config.yaml",
		with:    with{config: "clusterID: test"},
		verdict: differs("New commands", "exit 1", "text"),
	},
}
