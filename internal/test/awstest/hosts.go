package awstest

import (
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/ascii"
)

// An endpoint is what a host name stands for. The region and partition are
// empty on loopback, where any will do.
type endpoint struct{ service, region, partition string }

var partitions = []struct {
	name                      string
	regions                   *regexp.Regexp
	suffix, dualStack, signin string
}{
	{name: "aws", regions: regions("us|eu|ap|sa|ca|me|af|il|mx"),
		suffix: "amazonaws.com", dualStack: "api.aws", signin: "aws.amazon.com"},
	{name: "aws-us-gov", regions: regions("us-gov"),
		suffix: "amazonaws.com", dualStack: "api.aws", signin: "amazonaws-us-gov.com"},
	{name: "aws-cn", regions: regions("cn"),
		suffix: "amazonaws.com.cn", dualStack: "api.amazonwebservices.com.cn", signin: "amazonaws.cn"},
	{name: "aws-eusc", regions: regions("eusc-de"),
		suffix: "amazonaws.eu", dualStack: "api.amazonwebservices.eu", signin: "amazonaws-eusc.eu"},
	{name: "aws-iso", regions: regions("us-iso"),
		suffix: "c2s.ic.gov", dualStack: "api.aws.ic.gov", signin: "c2shome.ic.gov"},
	{name: "aws-iso-b", regions: regions("us-isob"),
		suffix: "sc2s.sgov.gov", dualStack: "api.aws.scloud", signin: "sc2shome.sgov.gov"},
	{name: "aws-iso-e", regions: regions("eu-isoe"),
		suffix: "cloud.adc-e.uk", dualStack: "api.cloud-aws.adc-e.uk", signin: "csphome.adc-e.uk"},
	{name: "aws-iso-f", regions: regions("us-isof"),
		suffix: "csp.hci.ic.gov", dualStack: "api.aws.hci.ic.gov", signin: "csphome.hci.ic.gov"},
}

func regions(prefixes string) *regexp.Regexp {
	return regexp.MustCompile(`^(` + prefixes + `)-\w+-\d+$`)
}

var (
	serviceHost = regexp.MustCompile(`^(sts|ec2|oidc|signin|portal\.sso)(?:-fips)?\.([^.]+)\.(.+)$`)
	signinHost  = regexp.MustCompile(`^([^.]+)\.signin\.(.+)$`)
	// GovCloud alone has FIPS hosts in its sign-in domain.
	govSigninHost = regexp.MustCompile(`^(us-gov-\w+-\d+)\.signin-fips\.amazonaws-us-gov\.com$`)
)

// AddHost makes a further host name answer as a service in a region, as a VPC
// endpoint does. A region that fits no partition belongs to "aws".
func (a *AWS) AddHost(host, service, region string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.hosts[host] = endpointIn(service, region)
}

func endpointIn(service, region string) endpoint {
	return endpoint{service: service, region: region, partition: partitionOf(region)}
}

func partitionOf(region string) string {
	for _, p := range partitions {
		if p.regions.MatchString(region) {
			return p.name
		}
	}
	return "aws"
}

// route returns the zero endpoint for a host that does not exist.
func (a *AWS) route(c *call) endpoint {
	host := hostname(c.Host)
	if !isLoopback(host) {
		return a.resolve(host)
	}
	switch path := c.URL.Path; {
	case strings.HasPrefix(path, "/latest/"):
		return endpoint{service: IMDS}
	case strings.HasPrefix(path, containerPath):
		return endpoint{service: Container}
	case strings.HasSuffix(path, ssoPath):
		return endpoint{service: SSO}
	case strings.HasSuffix(path, signinPath):
		return endpoint{service: Signin}
	case strings.HasSuffix(path, oidcPath):
		return endpoint{service: OIDC}
	case c.Params.Get("Version") == ec2Version:
		return endpoint{service: EC2}
	case c.Params.Get("Version") == iamVersion:
		return endpoint{service: IAM}
	}
	return endpoint{service: STS}
}

// resolve remembers the hosts it has found, to keep patterns out of benchmarks.
func (a *AWS) resolve(host string) endpoint {
	a.mu.Lock()
	defer a.mu.Unlock()
	e, known := a.hosts[host]
	if !known {
		e = parseHost(host)
		a.hosts[host] = e
	}
	return e
}

func parseHost(host string) endpoint {
	if iam, ok := iamHosts[host]; ok {
		return iam
	}
	switch host {
	case "sts.amazonaws.com":
		return endpointIn(STS, "us-east-1")
	case "signin-fips.amazonaws-us-gov.com":
		return endpointIn(Signin, "us-gov-west-1")
	case "169.254.169.254", "fd00:ec2::254":
		return endpoint{service: IMDS}
	case "169.254.170.2", "169.254.170.23", "fd00:ec2::23":
		return endpoint{service: Container}
	}
	if gov := govSigninHost.FindStringSubmatch(host); gov != nil {
		return endpointIn(Signin, gov[1])
	}
	service, signin := serviceHost.FindStringSubmatch(host), signinHost.FindStringSubmatch(host)
	for _, p := range partitions {
		if service != nil && p.regions.MatchString(service[2]) &&
			(service[3] == p.suffix || service[3] == p.dualStack) {
			return endpointIn(strings.TrimPrefix(service[1], "portal."), service[2])
		}
		if signin != nil && p.regions.MatchString(signin[1]) && signin[2] == p.signin {
			return endpointIn(Signin, signin[1])
		}
	}
	return endpoint{}
}

func hostname(hostPort string) string {
	return ascii.Lower((&url.URL{Host: hostPort}).Hostname())
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

// is reports whether the call has that method and path. On loopback the path
// may have a prefix, as endpoint URLs can.
func (c *call) is(method, path string) bool {
	return c.Method == method && (c.URL.Path == path || c.endpoint.region == "" && strings.HasSuffix(c.URL.Path, path))
}
