//go:build unix

package promises

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/kubetest"
)

var release = flag.String("record", "", "make testdata/written with the release's binary at this absolute `path`")

// The keys in the cache. They last for so long that the files never go stale.
const (
	cachedKeyID  = "ASIAEXAMPLEPROMISES2"
	cachedExpiry = "2126-01-01T00:00:00Z"
)

const processOutput = `{"Version": 1, "AccessKeyId": "` + cachedKeyID + `", "SecretAccessKey": "not-a-real-secret",
	"SessionToken": "not-a-real-token", "Expiration": "` + cachedExpiry + `"}`

const stsReplyFormat = `<%[1]sResponse><%[1]sResult><Credentials>
	<AccessKeyId>` + cachedKeyID + `</AccessKeyId><SecretAccessKey>not-a-real-secret</SecretAccessKey>
	<SessionToken>not-a-real-token</SessionToken><Expiration>` + cachedExpiry + `</Expiration>
	</Credentials></%[1]sResult></%[1]sResponse>`

func TestRecord(t *testing.T) {
	if *release == "" {
		t.Skip("it runs only with -record")
	}
	m := newMachine(t, given)
	m.binary = *release
	write := func(name, text string) { must(t, os.WriteFile(filepath.Join(m.dir, name), []byte(text), 0o600)) }
	keep := func(names ...string) {
		for _, name := range names {
			must(t, os.MkdirAll(filepath.Dir(filepath.Join(written, name)), 0o755))
			must(t, os.WriteFile(filepath.Join(written, name), []byte(read(t, m.dir, name)), 0o644))
		}
	}
	must(t, os.RemoveAll(written))

	m.init(t)
	keep("state/cert.pem", "state/key.pem", "webhook.yaml")

	api := kubetest.New(t)
	common := []string{"--kubeconfig", api.Kubeconfig(), "--prompt=false", "--groups", "added,yes,012"}
	m.run(t, append(common, "add", "role", "--rolearn", ownARN+"role/Added", "--username", "{{SessionName}}")...)
	m.run(t, append(common, "add", "user", "--userarn", ownARN+"user/Added", "--username", "added: #1")...)
	for _, key := range []string{"mapRoles", "mapUsers"} {
		write("aws-auth-"+key+".yaml", api.Field(kubetest.ConfigMaps, "aws-auth", "data", key))
	}
	write("logins.txt", m.logins(t))
	keep("aws-auth-mapRoles.yaml", "aws-auth-mapUsers.yaml", "logins.txt")

	// The program is not kept, so that only the cache can answer for it afterwards.
	must(t, os.Mkdir(filepath.Join(m.dir, "bin"), 0o700))
	must(t, os.WriteFile(filepath.Join(m.dir, "bin/print-keys"), []byte("#!/bin/sh\necho '"+processOutput+"'"), 0o700))
	for _, action := range []string{"AssumeRole", "AssumeRoleWithWebIdentity"} {
		m.aws.Inject(awstest.Fault{Action: action, Body: fmt.Appendf(nil, stsReplyFormat, action)})
	}
	for _, args := range cachedLogins {
		m.cachedToken(t, args)
	}
	entries, err := filepath.Glob(filepath.Join(m.dir, cacheDir, "*.json"))
	must(t, err)
	if len(entries) != len(cachedLogins) {
		t.Fatalf("the cache holds %q", entries)
	}
	for _, entry := range entries {
		keep(filepath.Join(cacheDir, filepath.Base(entry)))
	}
}
