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
	{name: "YAML", in: in{config: devFile}, verdict: same("dev")},
	{name: "JSON", in: in{file: "config.json", config: accountJSON}, verdict: same(devARN)},
	{name: "Notepad", in: in{config: "\ufeff" + strings.ReplaceAll(devFile, "\n", "\r\n")}, verdict: same("dev")},
	{
		name:    "any case",
		in:      in{config: `{CLUSTERID: test, Server: {maproles: [{RoleARN: "$IAM:role/Dev", UserName: dev}]}}`},
		verdict: same("dev"),
	},
	{name: "dotted key", in: in{config: "clusterID: test\nserver.mapAccounts: ['$ACCOUNT']"}, verdict: same(devARN)},
	{
		name:    "anchors",
		in:      in{config: "clusterID: test\nx: &x {groups: [!!str a]}\nserver.mapRoles:\n- {<<: *x, " + dev + "}"},
		verdict: same("dev [a]"),
	},
	{
		name:    "unknown key and second document",
		in:      in{config: "%YAML 1.1\n---\n" + devFile + "x: y\n---\n[: x\n"},
		verdict: same("dev"),
	},
	{name: "no cluster ID", in: in{config: "server: {}"}, verdict: same("exit 1")},
	{name: "syntax error", in: in{config: devFile + "stray\n"}, verdict: same("exit 1")},
	{name: "level in the file", in: in{config: devFile + "log-verbosity: loud\n"}, verdict: same("dev")},
	{name: "empty sections", in: in{server: `mapRoles: , mapUsers: [], mapAccounts: ""`}, verdict: same("403")},
	{
		name:    "braces for lists",
		in:      in{rule: dev + ", groups: {}", server: "mapUsers: {}, mapAccounts: {}"},
		verdict: same("dev"),
	},
	{
		name: "lone items",
		in: in{
			server:  `mapRoles: {` + dev + `, groups: "a, b"}, mapAccounts: "1,$ACCOUNT"`,
			callers: "Dev user/Bob",
		},
		verdict: same("dev [a  b], $IAM:user/Bob"),
	},
	{name: "text for a list", in: in{server: "mapRoles: x"}, verdict: same("exit 1")},
	{
		name: "odd values",
		in: in{
			server: devRoles +
				"hostname: [a], ec2DescribeInstancesQps: x, ec2DescribeInstancesBurst: 0, " +
				"scrubbedAccounts: {a: b}, kubeconfig: missing, sourceARN: x",
		},
		verdict: same("dev"),
	},
	{name: "unknown partition", in: in{server: "partition: AWS"}, verdict: same("exit 1")},
	{
		name: "partition",
		in: in{
			server:  `partition: aws-cn, mapAccounts: ["$ACCOUNT"]`,
			callers: "arn:aws-cn:iam::$ACCOUNT:user/Bob Dev",
		},
		verdict: same("arn:aws-cn:iam::$ACCOUNT:user/Bob, 403"),
	},
	{
		name: "flag beats file",
		in: in{
			server: devRoles + "partition: aws-cn, address: 192.0.2.1",
			args:   "--partition aws --address 127.0.0.1",
		},
		verdict: same("dev"),
	},

	{
		name:    "TOML",
		in:      in{file: "config.toml", config: "clusterID = \"test\"\n[server]\nmapAccounts = [\"$ACCOUNT\"]\n"},
		verdict: differs("File formats", devARN, "exit 1"),
	},
	{
		name:    "UTF-16",
		in:      in{config: "\xff\xfe" + strings.Join(strings.Split("clusterID: test\n", ""), "\x00") + "\x00"},
		verdict: same("403"),
	},
	{name: "custom tag", in: in{rule: dev + ", groups: [!Ref a]"}, verdict: differs("Rare YAML", "dev [a]", "exit 1")},
	{
		name:    "binary tag",
		in:      in{rule: dev + ", groups: [!!binary YQ==]"},
		verdict: differs("Rare YAML", "dev [a]", "exit 1"),
	},
	{
		name:    "timestamp tag",
		in:      in{config: devFile + "x: !!timestamp 2024-01-01\n"},
		verdict: differs("Rare YAML", "dev", "exit 1"),
	},
	{
		name:    "tag directive",
		in:      in{config: "%TAG ! tag:x,2000:\n---\n" + devFile},
		verdict: differs("Rare YAML", "dev", "exit 1"),
	},
	{name: "line separator", in: in{config: devFile + "x: a\u2028\n"}, verdict: differs("Rare YAML", "dev", "exit 1")},
	{
		name:    "lone surrogate",
		in:      in{file: "config.json", config: `{"clusterID": "test", "x": "\ud800"}`},
		verdict: differs("Rare YAML", "403", "exit 1"),
	},
	{
		name:    "text after the last brace",
		in:      in{config: accountJSON + "\n}\n"},
		verdict: differs("Stray text", devARN, "exit 1"),
	},
	{name: "first line indented", in: in{config: "  " + devFile}, verdict: differs("Stray text", "403", "exit 1")},
	{
		name:    "hostname with a port",
		in:      in{server: devRoles + `hostname: "a:1"`},
		verdict: differs("Hostname and port", "dev", "exit 1"),
	},
	{name: "no extension", in: in{file: "config", config: devFile}, verdict: differs("Looser input", "exit 1", "dev")},
	{
		name:    "repeated key",
		in:      in{config: devFile + "clusterID: test\n"},
		verdict: differs("Looser input", "exit 1", "dev"),
	},
	{
		name:    "empty values",
		in:      in{server: devRoles + `address: "", partition: "", backendMode: []`},
		verdict: differs("Looser input", "exit 1", "dev"),
	},
	{
		name:    "dotted key before its section",
		in:      in{config: "server.mapRoles: []\n" + devFile},
		verdict: differs("Dotted keys", "403", "dev"),
	},
	{
		name:    "leading zero",
		in:      in{server: "mapAccounts: [012345670123]", callers: "arn:aws:iam::012345670123:root"},
		verdict: differs("Unquoted values", "403", "arn:aws:iam::012345670123:root"),
	},
	{
		name:    "exponent",
		in:      in{server: "mapAccounts: [1.11122223333e+11]"},
		verdict: differs("Unquoted values", devARN, "403"),
	},
	{
		name:    "numbers and booleans",
		in:      in{rule: dev + ", groups: [1.10, true, 0x10, 7, yes]"},
		verdict: differs("Unquoted values", "dev [1.1 1 16 7 yes]", "dev [1.10 true 0x10 7 yes]"),
	},
}

var ruleCases = []serverCase{
	{
		name:    "role",
		in:      in{rule: dev + ", groups: [a, b]", callers: "Dev Ops user/Dev"},
		verdict: same("dev [a b], 403, 403"),
	},
	{
		name: "user",
		in: in{
			server:  `mapUsers: [{userarn: "$IAM:user/eu/bob", username: bob}]`,
			callers: "user/eu/Bob user/Bob",
		},
		verdict: same("bob, 403"),
	},
	{
		name: "root and federated user",
		in: in{
			server:  `mapUsers: [{userarn: "$IAM:root", username: r}, {userarn: "$STS:federated-user/f", username: f}]`,
			callers: "$IAM:root $STS:federated-user/f",
		},
		verdict: same("r, f"),
	},
	{
		name:    "account",
		in:      in{server: devRoles + "mapAccounts: [$ACCOUNT]", callers: "Dev Ops arn:aws:iam::444455556666:root"},
		verdict: same("dev, $IAM:role/Ops, 403"),
	},
	{
		name: "either list",
		in: in{
			server: devRoles +
				`mapUsers: [{userarn: "$IAM:role/Dev", username: u}, {userarn: "$IAM:role/Ops", username: ops}]`,
			callers: "Dev Ops",
		},
		verdict: same("dev, ops"),
	},
	{
		name:    "duplicates",
		in:      in{server: `mapRoles: [{` + dev + `}, {rolearn: "$IAM:role/dev", username: last}]`},
		verdict: same("last"),
	},
	{
		name: "templates",
		in: in{
			rule: `rolearn: "$IAM:role/Dev", username: "{{AccountID}}:{{SessionName}}", ` +
				`groups: ["{{SessionNameRaw}}", "{{AccessKeyID}}", "{{X}}"]`,
			callers: "Dev/a@b.c",
		},
		verdict: same("$ACCOUNT:a-b.c [a@b.c ASIAEXAMPLEEXAMPLE00 {{X}}]"),
	},
	{
		name:    "unquoted template",
		in:      in{rule: `rolearn: "$IAM:role/Dev", username: {{SessionName}}`},
		verdict: same("exit 1"),
	},
	{
		name: "never matches",
		in: in{
			server: `mapRoles: [{rolearn: "$IAM:role/*"}, {rolearn: "$IAM:role/Dev "}, {rolearn: "$IAM:role"}, ` +
				`{rolearn: "arn:aws:iam::<ACCOUNT>:role/Dev"}, {rolearn: "arn:aws:iam:us-east-1:$ACCOUNT:role/Dev"}]`,
		},
		verdict: same("403"),
	},
	{name: "no ARN", in: in{rule: "username: dev"}, verdict: same("exit 1")},
	{name: "not an ARN", in: in{rule: "rolearn: Dev"}, verdict: same("exit 1")},
	{name: "a group's ARN", in: in{rule: `rolearn: "$IAM:group/Dev"`}, verdict: same("exit 1")},
	{name: "wrong list", in: in{server: "mapUsers: [{" + dev + "}]"}, verdict: same("exit 1")},
	{
		name: "reserved prefix",
		in: in{
			server: devRoles + "reservedPrefixConfig: [{backendmode: MountedFile, usernamePrefixReserveList: [de]}]",
		},
		verdict: same("403"),
	},
	{
		name:    "scrubbed",
		in:      in{server: devRoles + `scrubbedAccounts: ["$ACCOUNT"]`, callers: "Dev Ops"},
		verdict: same("dev, 403"),
	},
	{name: "sso", in: in{rule: ssoRule, args: ssoGate, callers: ssoDev + " Dev"}, verdict: same("dev, 403")},
	{name: "sso without the gate", in: in{rule: ssoRule, callers: ssoDev}, verdict: same("403")},
	{
		name:    "sso with a wildcard",
		in:      in{rule: `sso: {permissionSetName: "D*", accountID: "$ACCOUNT"}`, args: ssoGate},
		verdict: same("exit 1"),
	},
	{
		name:    "sso and an ARN",
		in:      in{rule: ssoRule + `, rolearn: "$IAM:role/Dev"`, args: ssoGate},
		verdict: same("exit 1"),
	},

	{
		name:    "session",
		in:      in{rule: `rolearn: "$STS:assumed-role/Dev/bob", username: dev`, callers: "Dev/bob Dev/eve"},
		verdict: differs("Session ARNs", "dev, dev", "dev, 403"),
	},
	{
		name:    "session left out",
		in:      in{rule: `rolearn: "$STS:assumed-role/Dev/", username: dev`},
		verdict: differs("Session ARNs", "dev", "403"),
	},
	{
		name:    "path",
		in:      in{rule: `rolearn: "$IAM:role/ci/Dev", username: dev`},
		verdict: differs("Role paths", "403", "dev"),
	},
	{
		name:    "longer permission set",
		in:      in{rule: ssoRule, args: ssoGate, callers: ssoGuest},
		verdict: differs("Permission sets", "dev", "403"),
	},
	{
		name: "sso partition",
		in: in{
			rule:    `sso: {permissionSetName: Dev, accountID: "$ACCOUNT", partition: aws-cn}, username: dev`,
			args:    ssoGate + " --partition aws-cn",
			callers: ssoInChina,
		},
		verdict: differs("Permission sets", "403", "dev"),
	},
	{
		name:    "userid",
		in:      in{rule: dev + ", userid: AROAOLD", server: "mapAccounts: [$ACCOUNT]"},
		verdict: differs("Principal IDs", "dev", "403"),
	},
	{
		name:    "deny",
		in:      in{rule: dev, server: `deny: [{account: "$ACCOUNT"}]`},
		verdict: differs("Restrictions", "dev", "403"),
	},
	{
		name:    "rules for groups leave a role alone",
		in:      in{rule: dev, server: `mapGroups: [{grouparn: "$IAM:group/Devs"}]`},
		verdict: same("dev"),
	},
	{
		name: "gates in the file",
		in: in{
			config:  "clusterID: test\nfeatureGates: {SSORoleMatch: true}\nserver.mapRoles: [{" + ssoRule + "}]",
			callers: ssoDev,
		},
		verdict: differs("More ways to match", "403", "dev"),
	},
	{
		name:    "two ARNs",
		in:      in{rule: dev + `, userarn: "$IAM:user/Bob"`},
		verdict: differs("Two ARNs in a rule", "dev", "exit 1"),
	},
	{
		name:    "root with a name",
		in:      in{rule: `rolearn: "$IAM:root/x"`},
		verdict: differs("Invalid rules", "403", "exit 1"),
	},
	{
		name:    "no username",
		in:      in{rule: `rolearn: "$IAM:role/Dev", groups: [a]`},
		verdict: differs("Empty names", " [a]", devARN+" [a]"),
	},
	{
		name:    "username comes out empty",
		in:      in{server: `mapUsers: [{userarn: "$IAM:user/Bob", username: "{{SessionName}}"}]`, callers: "user/Bob"},
		verdict: differs("Empty names", "", "403"),
	},
	{
		name:    "empty group",
		in:      in{rule: dev + `, groups: ["", a]`},
		verdict: differs("Empty names", "dev [ a]", "dev [a]"),
	},
	{
		name:    "reserved under an old name",
		in:      in{server: devRoles + "reservedPrefixConfig: [{backendmode: File, usernamePrefixReserveList: [de]}]"},
		verdict: differs("Reserved prefixes", "dev", "403"),
	},
	{
		name:    "pattern",
		in:      in{rule: `rolearnLike: "$IAM:role/D*", username: dev`},
		verdict: differs("Role patterns", "exit 1", "dev"),
	},
	{
		name:    "pattern and an ARN",
		in:      in{rule: dev + `, rolearnLike: "$IAM:role/D*"`},
		verdict: differs("Invalid rules", "dev", "exit 1"),
	},
	{
		name:    "reload",
		in:      in{rule: dev, then: &in{rule: dev + ", groups: [new]"}},
		verdict: differs("Config reload", "dev then dev", "dev then dev [new]"),
	},
}
