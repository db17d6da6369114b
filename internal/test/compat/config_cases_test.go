//go:build e2e

package compat

import "strings"

// The rule for Dev, in the forms that the sources take.
const (
	dev      = `rolearn: "$IAM:role/Dev", username: dev`
	devRoles = "mapRoles: [{" + dev + "}], "
	devFile  = "clusterID: test\nserver:\n  mapRoles: [{" + dev + "}]\n"
	devYAML  = "- rolearn: $IAM:role/Dev\n  username: dev\n"
	devJSON  = `"rolearn": "$IAM:role/Dev", "username": "dev"`

	accountJSON = `{"clusterID": "test", "server": {"mapAccounts": ["$ACCOUNT"]}}`
	devARN      = "$IAM:role/Dev"

	ssoGate    = "--feature-gates SSORoleMatch=true"
	ssoDev     = "AWSReservedSSO_Dev_0123456789abcdef"
	ssoGuest   = "AWSReservedSSO_Dev_Guest_0123456789abcdef"
	ssoRule    = `sso: {permissionSetName: Dev, accountID: "$ACCOUNT"}, username: dev`
	ssoInChina = "arn:aws-cn:sts::$ACCOUNT:assumed-role/" + ssoDev + "/alice"
)

var configCases = []serverCase{
	{"YAML", in{config: devFile}, same("dev")},
	{"JSON", in{file: "config.json", config: accountJSON}, same(devARN)},
	{"Notepad", in{config: "\ufeff" + strings.ReplaceAll(devFile, "\n", "\r\n")}, same("dev")},
	{"any case", in{config: `{CLUSTERID: test, Server: {maproles: [{RoleARN: "$IAM:role/Dev", UserName: dev}]}}`}, same("dev")},
	{"dotted key", in{config: "clusterID: test\nserver.mapAccounts: ['$ACCOUNT']"}, same(devARN)},
	{"anchors", in{config: "clusterID: test\nx: &x {groups: [!!str a]}\nserver.mapRoles:\n- {<<: *x, " + dev + "}"}, same("dev [a]")},
	{"unknown key and second document", in{config: "%YAML 1.1\n---\n" + devFile + "x: y\n---\n[: x\n"}, same("dev")},
	{"no cluster ID", in{config: "server: {}"}, same("exit 1")},
	{"syntax error", in{config: devFile + "stray\n"}, same("exit 1")},
	{"level in the file", in{config: devFile + "log-verbosity: loud\n"}, same("dev")},
	{"empty sections", in{server: `mapRoles: , mapUsers: [], mapAccounts: ""`}, same("403")},
	{"braces for lists", in{rule: dev + ", groups: {}", server: "mapUsers: {}, mapAccounts: {}"}, same("dev")},
	{"lone items", in{server: `mapRoles: {` + dev + `, groups: "a, b"}, mapAccounts: "1,$ACCOUNT"`, callers: "Dev user/Bob"}, same("dev [a  b], $IAM:user/Bob")},
	{"text for a list", in{server: "mapRoles: x"}, same("exit 1")},
	{"odd values", in{server: devRoles + "hostname: [a], ec2DescribeInstancesQps: x, ec2DescribeInstancesBurst: 0, scrubbedAccounts: {a: b}, kubeconfig: missing, sourceARN: x"}, same("dev")},
	{"unknown partition", in{server: "partition: AWS"}, same("exit 1")},
	{"partition", in{server: `partition: aws-cn, mapAccounts: ["$ACCOUNT"]`, callers: "arn:aws-cn:iam::$ACCOUNT:user/Bob Dev"}, same("arn:aws-cn:iam::$ACCOUNT:user/Bob, 403")},
	{"flag beats file", in{server: devRoles + "partition: aws-cn, address: 192.0.2.1", args: "--partition aws --address 127.0.0.1"}, same("dev")},

	{"TOML", in{file: "config.toml", config: "clusterID = \"test\"\n[server]\nmapAccounts = [\"$ACCOUNT\"]\n"}, differs("File formats", devARN, "exit 1")},
	{"UTF-16", in{config: "\xff\xfe" + strings.Join(strings.Split("clusterID: test\n", ""), "\x00") + "\x00"}, same("403")},
	{"custom tag", in{rule: dev + ", groups: [!Ref a]"}, differs("Rare YAML", "dev [a]", "exit 1")},
	{"binary tag", in{rule: dev + ", groups: [!!binary YQ==]"}, differs("Rare YAML", "dev [a]", "exit 1")},
	{"timestamp tag", in{config: devFile + "x: !!timestamp 2024-01-01\n"}, differs("Rare YAML", "dev", "exit 1")},
	{"tag directive", in{config: "%TAG ! tag:x,2000:\n---\n" + devFile}, differs("Rare YAML", "dev", "exit 1")},
	{"line separator", in{config: devFile + "x: a\u2028\n"}, differs("Rare YAML", "dev", "exit 1")},
	{"lone surrogate", in{file: "config.json", config: `{"clusterID": "test", "x": "\ud800"}`}, differs("Rare YAML", "403", "exit 1")},
	{"text after the last brace", in{config: accountJSON + "\n}\n"}, differs("Stray text", devARN, "exit 1")},
	{"first line indented", in{config: "  " + devFile}, differs("Stray text", "403", "exit 1")},
	{"hostname with a port", in{server: devRoles + `hostname: "a:1"`}, differs("Hostname and port", "dev", "exit 1")},
	{"no extension", in{file: "config", config: devFile}, differs("Looser input", "exit 1", "dev")},
	{"repeated key", in{config: devFile + "clusterID: test\n"}, differs("Looser input", "exit 1", "dev")},
	{"empty values", in{server: devRoles + `address: "", partition: "", backendMode: []`}, differs("Looser input", "exit 1", "dev")},
	{"dotted key before its section", in{config: "server.mapRoles: []\n" + devFile}, differs("Dotted keys", "403", "dev")},
	{"leading zero", in{server: "mapAccounts: [012345670123]", callers: "arn:aws:iam::012345670123:root"}, differs("Unquoted values", "403", "arn:aws:iam::012345670123:root")},
	{"exponent", in{server: "mapAccounts: [1.11122223333e+11]"}, differs("Unquoted values", devARN, "403")},
	{"numbers and booleans", in{rule: dev + ", groups: [1.10, true, 0x10, 7, yes]"}, differs("Unquoted values", "dev [1.1 1 16 7 yes]", "dev [1.10 true 0x10 7 yes]")},
}

var ruleCases = []serverCase{
	{"role", in{rule: dev + ", groups: [a, b]", callers: "Dev Ops user/Dev"}, same("dev [a b], 403, 403")},
	{"user", in{server: `mapUsers: [{userarn: "$IAM:user/eu/bob", username: bob}]`, callers: "user/eu/Bob user/Bob"}, same("bob, 403")},
	{"root and federated user", in{server: `mapUsers: [{userarn: "$IAM:root", username: r}, {userarn: "$STS:federated-user/f", username: f}]`, callers: "$IAM:root $STS:federated-user/f"}, same("r, f")},
	{"account", in{server: devRoles + "mapAccounts: [$ACCOUNT]", callers: "Dev Ops arn:aws:iam::444455556666:root"}, same("dev, $IAM:role/Ops, 403")},
	{"either list", in{server: devRoles + `mapUsers: [{userarn: "$IAM:role/Dev", username: u}, {userarn: "$IAM:role/Ops", username: ops}]`, callers: "Dev Ops"}, same("dev, ops")},
	{"duplicates", in{server: `mapRoles: [{` + dev + `}, {rolearn: "$IAM:role/dev", username: last}]`}, same("last")},
	{"templates", in{rule: `rolearn: "$IAM:role/Dev", username: "{{AccountID}}:{{SessionName}}", groups: ["{{SessionNameRaw}}", "{{AccessKeyID}}", "{{X}}"]`, callers: "Dev/a@b.c"},
		same("$ACCOUNT:a-b.c [a@b.c ASIAEXAMPLEEXAMPLE00 {{X}}]")},
	{"unquoted template", in{rule: `rolearn: "$IAM:role/Dev", username: {{SessionName}}`}, same("exit 1")},
	{"never matches", in{server: `mapRoles: [{rolearn: "$IAM:role/*"}, {rolearn: "$IAM:role/Dev "}, {rolearn: "$IAM:role"}, {rolearn: "arn:aws:iam::<ACCOUNT>:role/Dev"}, {rolearn: "arn:aws:iam:us-east-1:$ACCOUNT:role/Dev"}]`}, same("403")},
	{"no ARN", in{rule: "username: dev"}, same("exit 1")},
	{"not an ARN", in{rule: "rolearn: Dev"}, same("exit 1")},
	{"a group's ARN", in{rule: `rolearn: "$IAM:group/Dev"`}, same("exit 1")},
	{"wrong list", in{server: "mapUsers: [{" + dev + "}]"}, same("exit 1")},
	{"reserved prefix", in{server: devRoles + "reservedPrefixConfig: [{backendmode: MountedFile, usernamePrefixReserveList: [de]}]"}, same("403")},
	{"scrubbed", in{server: devRoles + `scrubbedAccounts: ["$ACCOUNT"]`, callers: "Dev Ops"}, same("dev, 403")},
	{"sso", in{rule: ssoRule, args: ssoGate, callers: ssoDev + " Dev"}, same("dev, 403")},
	{"sso without the gate", in{rule: ssoRule, callers: ssoDev}, same("403")},
	{"sso with a wildcard", in{rule: `sso: {permissionSetName: "D*", accountID: "$ACCOUNT"}`, args: ssoGate}, same("exit 1")},
	{"sso and an ARN", in{rule: ssoRule + `, rolearn: "$IAM:role/Dev"`, args: ssoGate}, same("exit 1")},

	{"session", in{rule: `rolearn: "$STS:assumed-role/Dev/bob", username: dev`, callers: "Dev/bob Dev/eve"}, differs("Session ARNs", "dev, dev", "dev, 403")},
	{"session left out", in{rule: `rolearn: "$STS:assumed-role/Dev/", username: dev`}, differs("Session ARNs", "dev", "403")},
	{"path", in{rule: `rolearn: "$IAM:role/ci/Dev", username: dev`}, differs("Role paths", "403", "dev")},
	{"longer permission set", in{rule: ssoRule, args: ssoGate, callers: ssoGuest}, differs("Permission sets", "dev", "403")},
	{"sso partition", in{rule: `sso: {permissionSetName: Dev, accountID: "$ACCOUNT", partition: aws-cn}, username: dev`, args: ssoGate + " --partition aws-cn", callers: ssoInChina}, differs("Permission sets", "403", "dev")},
	{"userid", in{rule: dev + ", userid: AROAOLD", server: "mapAccounts: [$ACCOUNT]"}, differs("Principal IDs", "dev", "403")},
	{"two ARNs", in{rule: dev + `, userarn: "$IAM:user/Bob"`}, differs("Two ARNs in a rule", "dev", "exit 1")},
	{"root with a name", in{rule: `rolearn: "$IAM:root/x"`}, differs("Invalid rules", "403", "exit 1")},
	{"no username", in{rule: `rolearn: "$IAM:role/Dev", groups: [a]`}, differs("Empty names", " [a]", devARN+" [a]")},
	{"username comes out empty", in{server: `mapUsers: [{userarn: "$IAM:user/Bob", username: "{{SessionName}}"}]`, callers: "user/Bob"}, differs("Empty names", "", "403")},
	{"empty group", in{rule: dev + `, groups: ["", a]`}, differs("Empty names", "dev [ a]", "dev [a]")},
	{"reserved under an old name", in{server: devRoles + "reservedPrefixConfig: [{backendmode: File, usernamePrefixReserveList: [de]}]"}, differs("Reserved prefixes", "dev", "403")},
	{"pattern", in{rule: `rolearnLike: "$IAM:role/D*", username: dev`}, differs("Role patterns", "exit 1", "dev")},
	{"pattern and an ARN", in{rule: dev + `, rolearnLike: "$IAM:role/D*"`}, differs("Invalid rules", "dev", "exit 1")},
	{"reload", in{rule: dev, then: &in{rule: dev + ", groups: [new]"}}, differs("Config reload", "dev then dev", "dev then dev [new]")},
}
