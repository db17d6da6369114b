package config

import (
	"reflect"
	"strings"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/document"
)

func TestSpellingsOfAccounts(t *testing.T) {
	want := []Account{{ID: "012345670123", Regions: []string{"us-west-2", "eu-west-1"}, Line: 1}}
	for _, text := range []string{
		`server.accounts: [{id: "012345670123", regions: [us-west-2, eu-west-1]}]`,
		`server.accounts: [{ID: 012345670123, rolearn: "", Regions: "us-west-2, eu-west-1"}, null]`,
		`server.accounts: {id: 012345670123, regions: us-west-2 eu-west-1, externalID: ~}`,
	} {
		got, problems := read(text)
		if len(problems) > 0 || !reflect.DeepEqual(got.Server.Accounts, want) {
			t.Errorf("%s: got %+v, %v", text, got.Server.Accounts, problems)
		}
	}
	for _, empty := range []string{"", "[]", "{}", `""`} {
		got, problems := read("server.accounts: " + empty)
		if len(problems) > 0 || got.Server.Accounts != nil {
			t.Errorf("%s: got %+v, %v", empty, got.Server.Accounts, problems)
		}
	}
}

func TestSlipsInAccountsAndVerifyNodesAreErrors(t *testing.T) {
	for text, want := range map[string]string{
		"server.accounts:\n- 111122223333":                    "needs keys",
		"server.accounts:\n- [a]":                             "needs keys",
		"server.accounts:\n- {id: 111122223333, role: a}":     `unknown key "role"`,
		"server.accounts:\n- {id: 1, regions: a, ID: 2}":      "start each account with a dash",
		"server.accounts:\n- id: [111122223333]":              "id needs a single value",
		"server.accounts:\n- {id: 1, regions: [{name: a}]}":   "item of regions is not a single value",
		"server.accounts:\n- {id: 1, roleARN: {name: value}}": "roleARN needs a single value",
		"server:\n  verifyNodes: yes":                         "write true or false",
		"server:\n  verifyNodes: [true]":                      "needs a single value",
	} {
		_, problems := read(text)
		if len(problems) != 1 {
			t.Errorf("%q: got %v", text, problems)
			continue
		}
		if p := problems[0]; p.Severity != document.Error || p.Line != 2 || !strings.Contains(p.Message, want) {
			t.Errorf("%q: got %+v, want an error with %q", text, p, want)
		}
	}
}
