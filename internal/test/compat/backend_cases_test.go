//go:build e2e

package compat

import (
	"fmt"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/kubetest"
)

// Bob's rule in another key shows that the ConfigMap has loaded.
const (
	bobYAML   = "- {userarn: $IAM:user/Bob, username: bob}"
	devAndBob = "Dev user/Bob"
)

func roles(text string) in { return in{roles: text, users: bobYAML, callers: devAndBob} }

var awsAuthCases = []serverCase{
	{"aws-auth", in{roles: devYAML + "  groups:\n  - a\n", users: bobYAML, accounts: "- $ACCOUNT", callers: devAndBob + " Ops"}, same("dev [a], bob, $IAM:role/Ops")},
	{"aws-auth as JSON", roles("[{" + devJSON + "}]"), same("dev, bob")},
	{"aws-auth in any case", roles("- roleARN: $IAM:role/DEV\n  userName: dev"), same("dev, bob")},
	{"aws-auth duplicates", roles(devYAML + "- {rolearn: $IAM:role/dev, username: last}"), same("last, bob")},
	{"aws-auth with invalid rules", roles(devYAML + "- {rolearn: junk}\n- {username: x}\n- x\n-\n"), same("dev, bob")},
	{"aws-auth with a missing dash", roles(devYAML + "  rolearn: $IAM:role/Ops"), same("403, bob")},
	{"aws-auth that does not parse", roles(devYAML + "stray\n"), same("403, bob")},
	{"aws-auth with two backticks", roles("``"), same("403, bob")},
	{"aws-auth account with a leading zero", in{accounts: "- 012345670123", callers: "arn:aws:iam::012345670123:root"}, same("arn:aws:iam::012345670123:root")},
	{"aws-auth sso", in{roles: "- {" + ssoRule + "}", args: ssoGate, callers: ssoDev}, same("dev")},
	{"aws-auth reserved prefix", in{roles: devYAML, users: bobYAML, callers: devAndBob, server: "reservedPrefixConfig: [{backendmode: EKSConfigMap, usernamePrefixReserveList: [d]}]"}, same("403, bob")},
	{"aws-auth edited", in{roles: devYAML, then: &in{roles: devYAML + "  groups: [new]"}}, same("dev then dev [new]")},
	{"aws-auth deleted", in{roles: devYAML, then: &in{roles: gone}}, same("dev then 403")},
	{"aws-auth by --master", in{roles: devYAML, args: "--kubeconfig elsewhere --master $API"}, same("dev")},
	{"aws-auth by --master alone", in{roles: devYAML, args: "--kubeconfig= --master $API"}, same("dev")},
	{"aws-auth by KUBECONFIG", in{args: "--backend-mode EKSConfigMap", env: "KUBECONFIG=kubeconfig"}, same("exit 1")},
	{"aws-auth by keys", in{roles: devYAML, server: `kubeconfig: elsewhere, master: "$API", backendMode: [ConfigMap]`}, same("dev")},

	{"aws-auth lone item", roles("{" + dev + "}"), differs("Lone items", "403, bob", "dev, bob")},
	{"aws-auth lone group", roles(devYAML + "  groups: a"), differs("Lone items", "dev, bob", "dev [a], bob")},
	{"aws-auth lone account", in{accounts: "$ACCOUNT", users: bobYAML, callers: devAndBob}, differs("Lone items", "403, bob", devARN+", bob")},
	{"aws-auth numbers and booleans", roles("- {rolearn: $IAM:role/Dev, username: 5, groups: [yes, a]}"), differs("Unquoted values", " [ a], bob", "5 [yes a], bob")},
	{"aws-auth unquoted accountID", in{roles: "- {sso: {permissionSetName: Dev, accountID: $ACCOUNT}, username: dev}", args: ssoGate, callers: ssoDev}, differs("Unquoted values", "403", "dev")},
	{"aws-auth session", in{roles: "- {rolearn: $STS:assumed-role/Dev/bob, username: dev}", callers: "Dev/bob Dev/eve"}, differs("Session ARNs", "403, 403", "dev, 403")},
	{"aws-auth path", roles("- {rolearn: $IAM:role/ci/Dev, username: dev}"), differs("Role paths", "403, bob", "dev, bob")},
	{"aws-auth userid", roles(devYAML + "  userid: AROAOLD"), differs("Principal IDs", "dev, bob", "403, bob")},
	{"aws-auth two ARNs", roles(devYAML + "  userarn: $IAM:user/Eve"), differs("Two ARNs in a rule", "dev, bob", "403, bob")},
	{"aws-auth keys as a group", roles(devYAML + "  groups:\n  - system: masters"), differs("Empty names", "dev [], bob", "dev, bob")},
	{"aws-auth keys as a username", roles("- {rolearn: $IAM:role/Dev, username: {a: b}, groups: [a]}"), differs("Invalid rules", " [a], bob", "403, bob")},
	{"aws-auth custom tag", roles(devYAML + "  groups: [!Ref a]"), differs("Rare YAML", "dev [a], bob", "403, bob")},
	{"aws-auth broken by an edit", in{roles: devYAML + "- {rolearn: $IAM:role/Ops, username: ops}", callers: "Dev Ops", then: &in{roles: devYAML + "stray\n"}},
		differs("A typo in aws-auth", "dev, ops then 403, 403", "dev, ops then dev, 403")},
	{"aws-auth out of reach", in{args: "--backend-mode EKSConfigMap --kubeconfig elsewhere"}, differs("Status 503", "403", "503")},
}

func resource(name, arn, rest string) string {
	return fmt.Sprintf(`%s "spec": {"arn": %q, "username": %[1]q}%[3]s`+"\n", name, arn, rest)
}

var devResource = resource("dev", devARN, "")

var resourceCases = []serverCase{
	{"resource", in{resources: `a "spec": {"arn": "$IAM:role/DEV", "username": "u:{{SessionName}}", "groups": ["a"]}`, callers: "Dev Ops", args: "--feature-gates IAMIdentityMappingCRD=true"}, same("u:alice [a], 403")},
	{"resource status", in{resources: devResource, ask: func(s *served) string { return s.api.Field(kubetest.Mappings, "dev", "status", "canonicalARN") }}, same("$IAM:role/dev")},
	{"resource with a stale status", in{resources: resource("ops", "$IAM:role/Ops", `, "status": {"canonicalARN": "$IAM:role/dev"}`), callers: "Dev Ops"}, same("403, ops")},
	{"resource deleted", in{resources: devResource, then: &in{resources: "dev " + gone}}, same("dev then 403")},
	{"resource reserved prefix", in{resources: devResource + resource("ops", "$IAM:role/Ops", ""), callers: "Dev Ops", server: "reservedPrefixConfig: [{backendmode: CRD, usernamePrefixReserveList: [d]}]"}, same("403, ops")},

	{"resource with only a status", in{resources: resource("dev", "junk", `, "status": {"canonicalARN": "$IAM:role/dev"}`)}, differs("Custom resources", "dev", "403")},
	{"resource events", in{resources: devResource, ask: func(s *served) string { return fmt.Sprint(s.logins("Dev"), ", events: ", s.api.events.Load() > 0) }}, differs("Events", "dev, events: true", "dev, events: false")},
	{"resource session", in{resources: resource("dev", "$STS:assumed-role/Dev/bob", ""), callers: "Dev/bob Dev/eve"}, differs("Session ARNs", "dev, dev", "dev, 403")},
}

// dynamic gives a file with the rule for Dev, and more in that rule, its list and the file.
func dynamic(inRule, inList, inFile string) string {
	return `{"mapRoles": [{` + devJSON + inRule + `}` + inList + `]` + inFile + `}`
}

const strict = "dynamicfileUserIDStrict: true"

var devDynamic = dynamic("", "", "")

var dynamicCases = []serverCase{
	{"dynamic", in{dynamic: dynamic(`, "groups": ["a"]`, "", `, "mapUsers": [{"userarn": "$IAM:user/Bob", "username": "bob"}], "mapAccounts": ["$ACCOUNT"], "Version": "1", "LastUpdatedDateTime": "1"`), callers: devAndBob + " Ops"},
		same("dev [a], bob, $IAM:role/Ops")},
	{"dynamic with a bad ARN", in{dynamic: dynamic("", `, {"rolearn": "junk"}`, "")}, same("dev")},
	{"dynamic edited", in{dynamic: devDynamic, then: &in{dynamic: dynamic(`, "groups": ["new"]`, "", "")}}, same("dev then dev [new]")},
	{"dynamic broken by an edit", in{dynamic: devDynamic, then: &in{dynamic: "{"}}, same("dev then dev")},
	{"dynamic deleted", in{dynamic: devDynamic, then: &in{dynamic: gone}}, same("dev then 403")},
	{"dynamic missing", in{server: "backendMode: DynamicFile, dynamicfilepath: missing.json"}, same("403")},
	{"dynamic reserved prefix", in{dynamic: dynamic("", "", `, "mapAccounts": ["$ACCOUNT"]`), callers: "Dev Ops", server: "reservedPrefixConfig: [{backendmode: DynamicFile, usernamePrefixReserveList: [d]}]"}, same("403, $IAM:role/Ops")},
	{"strict", in{dynamic: dynamic(`, "userid": "AROADEV"`, `, {"userid": "AROAOPS", "username": "ops"}, {"rolearn": "$IAM:role/X", "userid": "AROAQA"}`, ""), server: strict, callers: "Dev Ops Qa X"}, same("dev, ops, 403, 403")},

	{"dynamic userid", in{dynamic: dynamic(`, "userid": "AROAOLD"`, "", "")}, differs("Principal IDs", "dev", "403")},
	{"strict with an account", in{dynamic: dynamic(`, "userid": "AROAOLD"`, "", `, "mapAccounts": ["$ACCOUNT"]`), server: strict}, differs("Principal IDs", devARN, "403")},
	{"strict without a userid", in{dynamic: dynamic(`, "userid": "AROADEV"`, `, {"rolearn": "$IAM:role/X"}`, ""), server: strict}, differs("Dynamic files", "403", "dev")},
	{"dynamic without an ARN", in{dynamic: dynamic("", `, {"username": "x"}`, "")}, differs("Dynamic files", "403", "dev")},
	{"dynamic with a number", in{dynamic: dynamic("", "", `, "mapAccounts": [444455556666]`)}, differs("Dynamic files", "403", "dev")},
	{"dynamic with a lone group", in{dynamic: dynamic(`, "groups": "a"`, "", "")}, differs("Dynamic files", "403", "dev [a]")},
	{"dynamic with a byte-order mark", in{dynamic: "\ufeff" + devDynamic}, differs("Dynamic files", "403", "dev")},
	{"dynamic as YAML", in{dynamic: "mapRoles:\n" + devYAML}, differs("Dynamic files", "403", "dev")},
	{"dynamic sso", in{dynamic: `{"mapRoles": [{"sso": {"permissionSetName": "Dev", "accountID": "$ACCOUNT"}, "username": "dev"}]}`, args: ssoGate, callers: ssoDev}, differs("Dynamic files", "403", "dev")},
	{"dynamic session", in{dynamic: `{"mapRoles": [{"rolearn": "$STS:assumed-role/Dev/bob", "username": "dev"}]}`, callers: "Dev/bob Dev/eve"}, differs("Session ARNs", "dev, dev", "dev, 403")},
	{"dynamic that never parsed", in{dynamic: "{"}, differs("Status 503", "403", "503")},
}

const mounted = `rolearn: "$IAM:role/Dev", username: mounted`

func modeFile(text string, then *in) in {
	return in{rule: mounted, dynamic: devDynamic, mode: `{"backendMode": ` + text + `}`, then: then}
}

var chainCases = []serverCase{
	{"first backend wins", in{rule: mounted, roles: devYAML, users: bobYAML, callers: devAndBob, args: "--backend-mode MountedFile,EKSConfigMap"}, same("mounted, bob")},
	{"all backends", in{rule: mounted, users: bobYAML, resources: devResource, dynamic: `{"mapAccounts": ["$ACCOUNT"]}`, callers: devAndBob + " Ops", args: "--backend-mode CRD,EKSConfigMap --backend-mode MountedFile,DynamicFile"},
		same("dev, bob, $IAM:role/Ops")},
	{"an account hides later backends", in{server: "mapAccounts: [$ACCOUNT], backendMode: MountedFile DynamicFile", dynamic: devDynamic}, same(devARN)},
	{"invalid rule outside the chain", in{rule: "rolearn: junk", dynamic: devDynamic}, same("dev")},
	{"old and new name", in{rule: dev, args: "--backend-mode File,MountedFile"}, same("dev")},
	{"repeated backend", in{args: "--backend-mode MountedFile,MountedFile"}, same("exit 1")},
	{"unknown backend", in{args: "--backend-mode mountedfile"}, same("exit 1")},
	{"DynamicFile without a path", in{args: "--backend-mode DynamicFile"}, same("exit 1")},
	{"a path without DynamicFile", in{server: "dynamicfilepath: x"}, same("exit 1")},
	{"no cluster", in{args: "--backend-mode EKSConfigMap"}, same("exit 1")},
	{"mode file deleted", modeFile(`"MountedFile DynamicFile"`, &in{mode: gone}), same("mounted then dev")},
	{"mode file broken by an edit", modeFile(`"File"`, &in{mode: `{"backendMode": "x"}`}), same("mounted then mounted")},
	{"mode file with a repeat", modeFile(`"MountedFile MountedFile"`, nil), same("mounted")},
	{"mode file with commas", modeFile(`"MountedFile,DynamicFile"`, nil), differs("Looser input", "dev", "mounted")},
}

const (
	nodeRule = `rolearn: "$IAM:role/Node", username: "system:node:{{EC2PrivateDNSName}}"`
	node     = "Node/i-0123456789abcdef0"
	nodeName = "system:node:ip-10-0-0-1.internal"
)

func nodes(s *side) {
	s.aws.SetIMDS(awstest.IMDSConfig{Region: "eu-north-1", Keys: s.aws.Session(iam+":role/ControlPlane", "i-1", time.Hour)})
	s.aws.AddRole(awstest.Role{ARN: iam + ":role/Describe"})
	s.aws.AddInstances(awstest.Instance{ID: "i-0123456789abcdef0", PrivateDNSName: "ip-10-0-0-1.internal"}, awstest.Instance{ID: "i-00000000"})
}

// joins logs a node in, and gives the region in which EC2 was asked.
func joins(s *served) string {
	answer := s.logins(node)
	for _, r := range s.aws.Requests("AssumeRole") {
		s.note("%s %s %s", r.Params["RoleArn"], r.Header["X-Amz-Source-Arn"], r.Header["X-Amz-Source-Account"])
	}
	for _, r := range s.aws.Requests("DescribeInstances") {
		keys, _ := s.aws.Lookup(r.AccessKeyID)
		answer += " in " + r.Region + " as " + madeUpName.ReplaceAllString(keys.ARN, "")[len(sts+":assumed-role/"):]
	}
	return answer
}

var nodeCases = []serverCase{
	{"node", in{rule: nodeRule, before: nodes, ask: joins, args: "--ec2-describeInstances-qps 5 --ec2-describeInstances-burst 1"}, same(nodeName + " in eu-north-1 as ControlPlane/i-1")},
	{"node through a role", in{rule: nodeRule, before: nodes, ask: joins, server: `ec2DescribeInstancesRoleARN: "$IAM:role/Describe", sourceARN: "arn:aws:eks:eu-north-1:$ACCOUNT:cluster/c"`}, same(nodeName + " in eu-north-1 as Describe")},
	{"no such node", in{rule: nodeRule, before: nodes, callers: "Node/i-99999999 Node/alice"}, same("403, 403")},
	{"node region", in{rule: nodeRule, before: nodes, ask: joins, server: "region: us-west-2"}, differs("Server region", nodeName+" in eu-north-1 as ControlPlane/i-1", nodeName+" in us-west-2 as ControlPlane/i-1")},
	{"node region from the environment", in{rule: nodeRule, before: nodes, ask: joins, env: "AWS_REGION=us-west-2"}, same(nodeName + " in us-west-2 as ControlPlane/i-1")},
	{"node without a name", in{rule: nodeRule, before: nodes, callers: "Node/i-00000000 Node/i-00000000"}, differs("Node names", "403, system:node:", "403, 403")},
	{"EC2 refuses", in{rule: nodeRule, callers: node, before: func(s *side) {
		nodes(s)
		s.aws.Inject(awstest.Fault{Service: awstest.EC2, Status: 403, Code: "UnauthorizedOperation"})
	}}, differs("Status 503", "403", "503")},
}
