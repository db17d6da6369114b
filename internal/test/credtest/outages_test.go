//go:build unix

package credtest

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

// startTokens starts n runs of `token` at once, none of which may fail.
func (m *Machine) startTokens(n int, args ...string) (wait func()) {
	var runs sync.WaitGroup
	for range n {
		runs.Go(func() {
			result, err := m.Command("", slices.Concat([]string{"token", "-i", ClusterID}, args)...).Run()
			if err != nil || result.Code != 0 {
				m.T.Error(result, err)
			}
		})
	}
	return runs.Wait
}

func (m *Machine) awaitCalls(name string, n int) {
	m.T.Helper()
	harness.Eventually(m.T, func() error {
		if got := m.Calls(name); got < n {
			return fmt.Errorf("%d calls of %s, want %d", got, name, n)
		}
		return nil
	})
}

func TestRunsThatRaceToRenewAnSSOLoginAllSucceed(t *testing.T) {
	m := NewMachine(t)
	_, sso := m.SSO("Dev", "corp", 4*time.Minute)
	m.Config("[default]", sso)
	// Every run has read the old token before the first renewal revokes it.
	const runs = 20
	release := m.Inject(awstest.Fault{Service: awstest.OIDC, Stall: true})
	wait := m.startTokens(runs)
	m.awaitCalls(awstest.OIDC, runs)
	release()
	wait()
}

func TestSSOCredentialsWithoutAnEndAreUsedAndNotCached(t *testing.T) {
	m := NewMachine(t)
	_, sso := m.SSO("Dev", "corp", time.Hour)
	m.Config("[default]", sso)
	login := m.AddSSOLogin(awstest.SSOLogin{
		StartURL:      startURL,
		Region:        "us-east-2",
		Account:       Account,
		PermissionSet: "Dev",
		NoExpiration:  true,
	})
	_, err := login.WriteCache(m.Home, "corp")
	m.must(err)
	m.wantIdentity("Dev", "--cache")
	m.wantIdentity("Dev", "--cache")
	m.wantCalls(awstest.SSO, 2)
	if entries := m.cacheFiles("*.json"); len(entries) > 0 {
		t.Errorf("the cache holds %q", entries)
	}
}

func TestConsoleLoginIsRenewedInItsOwnRegion(t *testing.T) {
	for _, c := range []struct{ saved, profile, want string }{
		{saved: "ap-south-1", profile: "us-east-2", want: "ap-south-1"},
		{profile: "us-east-2", want: "us-east-2"},
		{want: "sa-east-1"},
	} {
		m := NewMachine(t)
		login := m.AddConsoleLoginIn(c.want, UserARN("dev"), -time.Hour)
		login.Region = c.saved
		path, err := login.WriteCache(m.Home)
		m.must(err)
		m.Config("[default]", "login_session = "+UserARN("dev"), "region = "+c.profile)
		m.wantIdentity("dev", "--region", "sa-east-1")
		if kept, _ := m.readJSON(path)["signInRegion"].(string); kept != c.saved {
			t.Errorf("%+v: signInRegion became %q", c, kept)
		}
	}
}

func TestSavedRegionMustBeARegion(t *testing.T) {
	m := NewMachine(t)
	path, login := m.ConsoleLogin("dev", -time.Hour)
	m.Config("[default]", login)
	m.editJSON(path, func(f map[string]any) { f["signInRegion"] = "example.org/" })
	m.wantFailure(nil, "is not the name of an AWS region")
	m.wantCalls("", 0)
}

func TestSigninHosts(t *testing.T) {
	const fips, dualStack = "AWS_USE_FIPS_ENDPOINT=true ", "AWS_USE_DUALSTACK_ENDPOINT=true "
	for _, c := range []struct{ region, vars, want string }{
		{region: "us-east-1", want: "us-east-1.signin.aws.amazon.com"},
		{region: "us-east-1", vars: fips, want: "signin-fips.us-east-1.amazonaws.com"},
		{region: "us-east-1", vars: dualStack, want: "signin.us-east-1.api.aws"},
		{region: "us-east-1", vars: fips + dualStack, want: "signin-fips.us-east-1.api.aws"},
		{region: "us-gov-west-1", want: "us-gov-west-1.signin.amazonaws-us-gov.com"},
		{region: "us-gov-west-1", vars: fips, want: "signin-fips.amazonaws-us-gov.com"},
		{region: "us-gov-east-1", vars: fips, want: "us-gov-east-1.signin-fips.amazonaws-us-gov.com"},
		{region: "us-gov-east-1", vars: fips + dualStack, want: "signin-fips.us-gov-east-1.api.aws"},
		{region: "us-iso-east-1", want: "us-iso-east-1.signin.c2shome.ic.gov"},
		{region: "us-isob-east-1", want: "us-isob-east-1.signin.sc2shome.sgov.gov"},
		{region: "eu-isoe-west-1", want: "eu-isoe-west-1.signin.csphome.adc-e.uk"},
		{region: "us-isof-south-1", want: "us-isof-south-1.signin.csphome.hci.ic.gov"},
	} {
		m := NewMachine(t)
		_, login := m.ConsoleLogin("dev", -time.Hour)
		m.Config("[default]", login, "region = "+c.region)
		m.Set(strings.Fields(c.vars)...)
		m.wantStderr(0, tokenCommand)
		if calls := m.Requests(awstest.Signin); len(calls) != 1 || calls[0].Host != c.want {
			t.Errorf("%+v: got %+v", c, calls)
		}
	}
}

func TestClockThatIsTenMinutesOff(t *testing.T) {
	m := NewMachine(t)
	m.Config("[default]", m.Keys("base"), m.Role("admin"))
	m.Inject(awstest.Fault{Skew: 10 * time.Minute})
	m.wantIdentity("admin")
	m.wantCalls("AssumeRole", 2) // the first is outside the 5 minutes for a signed header
}
