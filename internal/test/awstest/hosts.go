package awstest

import (
	"net/netip"
	"net/url"
	"regexp"
	"strings"
)

// An endpoint is what a host name stands for. The region and partition are
// empty on loopback, where any will do.
type endpoint struct{ service, region, partition string }

var partitions = []struct {
	name                      string
	regions                   *regexp.Regexp
	suffix, dualStack, signin string
}{
	{"aws", regions("us|eu|ap|sa|ca|me|af|il|mx"), "amazonaws.com", "api.aws", "aws.amazon.com"},
	{"aws-us-gov", regions("us-gov"), "amazonaws.com", "api.aws", "amazonaws-us-gov.com"},
	{"aws-cn", regions("cn"), "amazonaws.com.cn", "api.amazonwebservices.com.cn", "amazonaws.cn"},
	{"aws-eusc", regions("eusc-de"), "amazonaws.eu", "api.amazonwebservices.eu", "amazonaws-eusc.eu"},
	{"aws-iso", regions("us-iso"), "c2s.ic.gov", "api.aws.ic.gov", ""},
	{"aws-iso-b", regions("us-isob"), "sc2s.sgov.gov", "api.aws.scloud", ""},
	{"aws-iso-e", regions("eu-isoe"), "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk", ""},
	{"aws-iso-f", regions("us-isof"), "csp.hci.ic.gov", "api.aws.hci.ic.gov", ""},
}

func regions(prefixes string) *regexp.Regexp {
	return regexp.MustCompile(`^(` + prefixes + `)-\w+-\d+$`)
}

var (
	serviceHost = regexp.MustCompile(`^(sts|ec2|oidc|portal\.sso)(?:-fips)?\.([^.]+)\.(.+)$`)
	signinHost  = regexp.MustCompile(`^([^.]+)\.signin\.(.+)$`)
)

// AddHost makes a further host name answer as a service in a region, as a VPC
// endpoint does. A region that fits no partition belongs to "aws".
func (a *AWS) AddHost(host, service, region string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.hosts[host] = endpoint{service, region, partitionOf(region)}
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
		return endpoint{STS, "us-east-1", "aws"}
	case "169.254.169.254", "fd00:ec2::254":
		return endpoint{service: IMDS}
	case "169.254.170.2", "169.254.170.23", "fd00:ec2::23":
		return endpoint{service: Container}
	}
	service, signin := serviceHost.FindStringSubmatch(host), signinHost.FindStringSubmatch(host)
	for _, p := range partitions {
		if service != nil && p.regions.MatchString(service[2]) && (service[3] == p.suffix || service[3] == p.dualStack) {
			return endpoint{strings.TrimPrefix(service[1], "portal."), service[2], p.name}
		}
		if signin != nil && p.regions.MatchString(signin[1]) && signin[2] == p.signin {
			return endpoint{Signin, signin[1], p.name}
		}
	}
	return endpoint{}
}

func hostname(hostPort string) string {
	return strings.ToLower((&url.URL{Host: hostPort}).Hostname())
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
