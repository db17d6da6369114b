//go:build unix

package credtest

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"
	"time"
)

func TestExecCredential(t *testing.T) {
	const group = "client.authentication.k8s.io/"
	for info, version := range map[string]string{
		"":                                   "v1beta1",
		"not JSON":                           "v1beta1",
		`{"apiVersion":"` + group + `v1"}`:   "v1",
		`{"apiVersion":"` + group + `v\"2"}`: `v"2`,
	} {
		m := NewMachine(t)
		m.EnvKeys("dev")
		m.Set("KUBERNETES_EXEC_INFO=" + info)
		start := time.Now().Truncate(time.Second)
		result := m.Run("token", "-i", ClusterID)
		var got struct {
			Kind, APIVersion string
			Status           struct {
				Token               string
				ExpirationTimestamp time.Time
			}
		}
		m.must(json.Unmarshal([]byte(result.Stdout), &got))
		issued := got.Status.ExpirationTimestamp.Add(-14 * time.Minute)
		if got.Kind != "ExecCredential" || got.APIVersion != group+version || issued.Before(start) ||
			issued.After(time.Now()) ||
			strings.Count(result.Stdout, "\n") != 1 || result.Stderr != "" ||
			m.Signer(got.Status.Token) != UserARN("dev") {
			t.Errorf("with KUBERNETES_EXEC_INFO=%s: %v", info, result)
		}
	}
}

func TestTokenUsageErrors(t *testing.T) {
	m := NewMachine(t)
	m.EnvKeys("dev")
	m.wantFailure([]string{"-i", ""}, "cluster ID not specified")
	m.wantFailure([]string{"-s", "jo", "--forward-session-name"}, "choose one")
}

func TestStaticKeysNeedNoNetwork(t *testing.T) {
	m := NewMachine(t)
	m.EnvKeys("dev")
	m.forbidRoots()
	m.wantIdentity("dev")
	m.wantIdentity("dev", "--cache")
	if n := m.Connections(""); n != 0 {
		t.Errorf("%d connections", n)
	}
	if files := m.cacheFiles("*"); len(files) > 0 {
		t.Errorf("permanent keys left %q", files)
	}
}

func TestWhoami(t *testing.T) {
	m := NewMachine(t)
	m.Config("[profile dev]", m.Keys("dev"))
	m.Role("admin")
	args := []string{"whoami", "--profile", "dev", "-r", RoleARN("admin"), "-s", "jo", "--region", "us-west-2"}

	var got map[string]string
	m.must(json.Unmarshal([]byte(m.Run(append(args, "-o", "json")...).Stdout), &got))
	keys, _ := m.Lookup(m.Requests("GetCallerIdentity")[0].AccessKeyID)
	want := map[string]string{
		"source": `keys in profile "dev", then role ` + RoleARN("admin"), "region": "us-west-2",
		"endpoint": "https://sts.us-west-2.amazonaws.com",
		"arn":      "arn:aws:sts::" + Account + ":assumed-role/admin/jo", "canonicalARN": RoleARN("admin"),
		"accountID": Account, "userID": keys.UserID, "expires": keys.Expires.UTC().Format(time.RFC3339),
	}
	if !maps.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}

	text := m.Run(args...).Stdout
	for _, phrase := range []string{
		want["source"], want["region"], want["arn"], "ARN to map:  " + RoleARN("admin"), "Z (in 1",
	} {
		if !strings.Contains(text, phrase) {
			t.Errorf("the text lacks %q:\n%s", phrase, text)
		}
	}
	result := m.Run("whoami", "--profile", "dev", "-o", "json")
	if !strings.Contains(result.Stdout, `"expires": null`) {
		t.Errorf("with permanent keys: %v", result)
	}
	m.Config("[default]", m.Keys("dev")+"x")
	result = m.Run("whoami")
	if result.Code != 1 || !strings.Contains(result.Stderr, `keys in profile "default"`) {
		t.Errorf("with a wrong secret: %v", result)
	}
}
