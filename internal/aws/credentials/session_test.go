package credentials

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
)

const testRole = "arn:aws:iam::111122223333:role/admin"

// newAWS gives the test an empty home and an AWS that answers in process.
func newAWS(t *testing.T, config string, vars ...string) *awstest.AWS {
	aws := awstest.New()
	aws.AddRole(awstest.Role{ARN: testRole})
	path := filepath.Join(aws.Setenv(t, vars...), "config")
	t.Setenv("AWS_CONFIG_FILE", path)
	if err := os.WriteFile(path, []byte("[default]\n"+config), 0o600); err != nil {
		t.Fatal(err)
	}
	return aws
}

// newUser is newAWS with a user's keys and a region in the environment.
func newUser(t *testing.T) *awstest.AWS {
	aws := newAWS(t, "", "AWS_REGION=eu-west-1")
	k := aws.User("arn:aws:iam::111122223333:user/dev")
	t.Setenv("AWS_ACCESS_KEY_ID", k.AccessKeyID)
	t.Setenv("AWS_SECRET_ACCESS_KEY", k.SecretAccessKey)
	return aws
}

func load(t *testing.T, aws *awstest.AWS, opts Options) *Session {
	t.Helper()
	opts.Transport = aws
	s, err := Load(opts)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func keyID(t *testing.T, s *Session) string {
	t.Helper()
	keys, err := s.Credentials(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return keys.AccessKeyID
}

func TestEndpoints(t *testing.T) {
	const (
		services = "endpoint_url = https://profile\nservices = s\n" +
			"[services s]\nsts =\n endpoint_url = https://section\nsso_oidc =\n endpoint_url = https://oidc"
		fips = " AWS_USE_FIPS_ENDPOINT=TRUE"
	)
	for _, c := range []struct{ service, config, vars, want string }{
		{service: "sts", config: "region = eu-west-3", want: "eu-west-3 sts.eu-west-3.amazonaws.com"},
		{
			service: "sts",
			config:  "region = eu-west-3",
			vars:    "AWS_DEFAULT_REGION=eu-west-2",
			want:    "eu-west-2 sts.eu-west-2.amazonaws.com",
		},
		{
			service: "sts",
			config:  "region = eu-west-3",
			vars:    "AWS_DEFAULT_REGION=eu-west-2 AWS_REGION=eu-west-1",
			want:    "eu-west-1 sts.eu-west-1.amazonaws.com",
		},
		{service: "sts", want: "us-east-1 sts.us-east-1.amazonaws.com"},
		{service: "sts", config: "region = aws-global", want: "us-east-1 sts.amazonaws.com"},
		{service: "sts", config: "region = us-west-2-fips", want: "us-west-2 sts-fips.us-west-2.amazonaws.com"},
		{service: "ec2", config: "region = fips-us-east-2", want: "us-east-2 ec2-fips.us-east-2.amazonaws.com"},
		{service: "sts", config: "region = xx-new-1", want: "xx-new-1 sts.xx-new-1.amazonaws.com"},
		{
			service: "sts",
			config:  "sts_regional_endpoints = legacy",
			vars:    "AWS_STS_REGIONAL_ENDPOINTS=legacy",
			want:    "us-east-1 sts.us-east-1.amazonaws.com",
		},
		{service: "sts", config: "use_fips_endpoint = true", want: "us-east-1 sts-fips.us-east-1.amazonaws.com"},
		{
			service: "sts",
			config:  "use_fips_endpoint = true",
			vars:    "AWS_USE_FIPS_ENDPOINT=false",
			want:    "us-east-1 sts.us-east-1.amazonaws.com",
		},
		{
			service: "sts",
			config:  "use_dualstack_endpoint = True",
			vars:    fips,
			want:    "us-east-1 sts-fips.us-east-1.api.aws",
		},
		{
			service: "sts",
			config:  "region = us-gov-west-1",
			vars:    fips,
			want:    "us-gov-west-1 sts.us-gov-west-1.amazonaws.com",
		},
		{
			service: "ec2",
			config:  "region = cn-north-1",
			vars:    "AWS_USE_DUALSTACK_ENDPOINT=true",
			want:    "cn-north-1 ec2.cn-north-1.api.amazonwebservices.com.cn",
		},
		{service: "sso", want: "us-east-1 portal.sso.us-east-1.amazonaws.com"},
		{service: "signin", config: "region = cn-north-1", want: "cn-north-1 cn-north-1.signin.amazonaws.cn"},
		{
			service: "signin",
			config:  "region = us-gov-east-1",
			want:    "us-gov-east-1 us-gov-east-1.signin.amazonaws-us-gov.com",
		},
		{
			service: "signin",
			config:  "region = eusc-de-east-1",
			want:    "eusc-de-east-1 eusc-de-east-1.signin.amazonaws-eusc.eu",
		},
		{
			service: "sts",
			config:  "[services]\nsts =\n endpoint_url = https://unnamed",
			want:    "us-east-1 sts.us-east-1.amazonaws.com",
		},
		{
			service: "sts",
			config:  "[services '']\nsts =\n endpoint_url = https://unnamed",
			want:    "us-east-1 sts.us-east-1.amazonaws.com",
		},
		{service: "sso", config: services, want: "us-east-1 profile"},
		{service: "sts", config: services, want: "us-east-1 section"},
		{service: "sso_oidc", config: services, want: "us-east-1 oidc"},
		{service: "sts", config: services, vars: "AWS_ENDPOINT_URL=https://all:443/", want: "us-east-1 all"},
		{
			service: "sts",
			config:  services,
			vars:    "AWS_ENDPOINT_URL=https://all AWS_ENDPOINT_URL_STS=https://one:8443/path/" + fips,
			want:    "us-east-1 one:8443/path",
		},
		{
			service: "sts",
			config:  "ignore_configured_endpoint_urls = true\n" + services,
			vars:    "AWS_ENDPOINT_URL=https://all",
			want:    "us-east-1 sts.us-east-1.amazonaws.com",
		},
	} {
		s := load(t, newAWS(t, c.config, strings.Fields(c.vars)...), Options{})
		client, err := s.Client(t.Context(), c.service)
		if err != nil {
			t.Fatal(err)
		}
		if got := client.Region + " " + strings.TrimPrefix(client.Endpoint, "https://"); got != c.want {
			t.Errorf("%s with %q and %q: got %q, want %q", c.service, c.config, c.vars, got, c.want)
		}
	}
}

func TestRegionFromMetadata(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		aws := newUser(t)
		t.Setenv("AWS_REGION", "")
		aws.SetIMDS(awstest.IMDSConfig{Region: "ap-south-1", Keys: aws.Session(testRole, "i-1", time.Hour)})
		region := func(s *Session, service string) string {
			start := time.Now()
			client, err := s.Client(t.Context(), service)
			if err != nil {
				return err.Error()
			}
			return fmt.Sprint(client.Region, " after ", time.Since(start))
		}
		want := func(got, want string) {
			t.Helper()
			if !strings.Contains(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		want(region(load(t, aws, Options{}), "sts"), "ap-south-1 after 0s")
		want(region(load(t, aws, Options{Region: "sa-east-1"}), "sts"), "sa-east-1")

		aws.ResetCounts()
		answer := aws.Inject(awstest.Fault{Stall: true})
		s := load(t, aws, Options{})
		want(region(s, "sts"), "us-east-1 after 200ms")
		want(region(s, "sts"), "us-east-1 after 0s")
		want(fmt.Sprint(aws.Calls(""), " call."), "1 call.")
		want(region(s, "ec2"), "no AWS region is configured")
		answer()
		want(region(s, "ec2"), "ap-south-1")

		aws.Inject(awstest.Fault{Latency: 300 * time.Millisecond})
		want(region(load(t, aws, Options{Profile: "default"}), "sts"), "ap-south-1 after 600ms")

		aws.ResetCounts()
		t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
		want(region(load(t, aws, Options{}), "sts"), "us-east-1 after 0s")
		want(fmt.Sprint(aws.Calls(""), " calls"), "0 calls")
	})
}

func TestRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		aws := newUser(t)
		s := load(t, aws, Options{RoleARN: testRole, RoleHeader: http.Header{"X-Amz-Source-Account": {"111122223333"}}})
		// crowd asks from many goroutines at once, and counts those that failed.
		crowd := func() (failed int) {
			errs := make([]error, 20)
			var callers sync.WaitGroup
			for i := range errs {
				callers.Go(func() { _, errs[i] = s.Credentials(t.Context()) })
			}
			callers.Wait()
			for _, err := range errs {
				if err != nil {
					failed++
				}
			}
			return failed
		}
		step := func(what string, wait time.Duration, wantFailed, wantCalls int) {
			t.Helper()
			time.Sleep(wait)
			aws.ResetCounts()
			failed := crowd()
			time.Sleep(5 * time.Second)
			if failed != wantFailed || aws.Calls("") != wantCalls {
				t.Errorf("%s: %d failed after %d calls, want %d after %d",
					what, failed, aws.Calls(""), wantFailed, wantCalls)
			}
		}
		aws.Inject(awstest.Fault{Latency: time.Second})
		step("at first", 0, 0, 1)
		if header := aws.Requests()[0].Header; !strings.Contains(header.Get("Authorization"), "x-amz-source-account") {
			t.Errorf("the role's header is not signed: %v", header)
		}
		first := keyID(t, s)
		step("while fresh", 9*time.Minute, 0, 0)
		step("five minutes before the end", time.Minute, 0, 1)
		second := keyID(t, s)

		heal := aws.Inject(awstest.Fault{Code: "AccessDenied"})
		step("a failed early renewal", 11*time.Minute, 0, 1)
		step("right after it", 0, 0, 0)
		kept := keyID(t, s)
		if first == second || kept != second {
			t.Errorf("the keys were %s, %s and %s", first, second, kept)
		}
		step("after the end", 4*time.Minute, 20, 1)
		heal()
		step("once STS is back", 0, 0, 1)
	})
}

func TestCallerThatGivesUpFailsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		aws := newUser(t)
		aws.Inject(awstest.Fault{Latency: 2 * time.Second})
		s := load(t, aws, Options{RoleARN: testRole})
		var callers sync.WaitGroup
		for _, patience := range []time.Duration{time.Second, time.Minute, time.Millisecond} {
			callers.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				_, err := s.Credentials(ctx)
				if errors.Is(err, context.DeadlineExceeded) == (patience == time.Minute) {
					t.Errorf("with %v to spare: %v", patience, err)
				}
			})
			synctest.Wait()
		}
		callers.Wait()
	})
}

func TestInstanceKeysOutlastAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		aws := newAWS(t, "")
		serve := func(ttl time.Duration) string {
			k := aws.Session(testRole, "i-1", ttl)
			aws.SetIMDS(awstest.IMDSConfig{Keys: k, V2Only: true})
			return k.AccessKeyID
		}
		s := load(t, aws, Options{})
		want := func(what, id string) {
			t.Helper()
			keyID(t, s)
			time.Sleep(10 * time.Second) // for a renewal in the background
			got := keyID(t, s)
			if got != id {
				t.Errorf("%s: got %s, want %s", what, got, id)
			}
		}
		want("at first", serve(6*time.Hour))
		time.Sleep(time.Hour)
		id := serve(time.Hour)
		want("an hour after the role was swapped", id)

		heal := aws.Inject(awstest.Fault{Status: 500})
		time.Sleep(2 * time.Hour)
		want("with metadata down", id)
		heal()
		time.Sleep(time.Hour)
		want("with only expired keys on offer", serve(-time.Minute))
	})
}

// These are checked as text: nothing is sent to any of them.
func TestAddresses(t *testing.T) {
	for host, allowed := range map[string]bool{
		"127.0.0.1": true, "127.8.8.8": true, "::1": true, "169.254.170.2": true, "169.254.170.23": true,
		"fd00:ec2::23":  true,
		"169.254.170.3": false, "192.0.2.1": false, "0.0.0.0": false, "2001:db8::1": false,
	} {
		err := checkContainerHost(t.Context(), host)
		if (err == nil) != allowed {
			t.Errorf("%s: %v", host, err)
		}
	}
	aws := newAWS(t, "ec2_metadata_service_endpoint_mode = IPv6", "AWS_EC2_METADATA_SERVICE_ENDPOINT=",
		"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=/v2/id", "AWS_CONTAINER_CREDENTIALS_FULL_URI=http://localhost/")
	if got := containerURL(); got != "http://169.254.170.2/v2/id" {
		t.Errorf("the container endpoint is %s", got)
	}
	for mode, want := range map[string]string{"": "http://[fd00:ec2::254]", "ipv4": "http://169.254.169.254"} {
		t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", mode)
		if got := load(t, aws, Options{}).metadata.endpoint; got != want {
			t.Errorf("in mode %q the metadata endpoint is %s", mode, got)
		}
	}
}

func TestContainerHostRuleComesBeforeAnyRequest(t *testing.T) {
	aws := newAWS(t, "", "AWS_CONTAINER_CREDENTIALS_FULL_URI=http://192.0.2.1/")
	aws.AddHost("192.0.2.1", awstest.Container, "") // in process only
	aws.SetContainer(awstest.ContainerConfig{Keys: aws.Session(testRole, "task", time.Hour)})
	_, err := load(t, aws, Options{}).Credentials(t.Context())
	if !strings.Contains(fmt.Sprint(err), "use https") || aws.Calls("") != 0 {
		t.Errorf("got %v after %d calls", err, aws.Calls(""))
	}
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", "https://192.0.2.1/")
	keyID(t, load(t, aws, Options{}))
}
