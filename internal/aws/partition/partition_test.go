package partition

import (
	"strings"
	"testing"
)

func TestHosts(t *testing.T) {
	for _, c := range []struct {
		region, id      string
		fips, dualStack bool
		host            string
	}{
		{region: "us-east-1", id: "aws", host: "sts.us-east-1.amazonaws.com"},
		{region: "mx-central-1", id: "aws", fips: true, dualStack: true, host: "sts-fips.mx-central-1.api.aws"},
		{region: "us-gov-west-1", id: "aws-us-gov", fips: true, host: "sts.us-gov-west-1.amazonaws.com"},
		{
			region:    "us-gov-west-1",
			id:        "aws-us-gov",
			fips:      true,
			dualStack: true,
			host:      "sts-fips.us-gov-west-1.api.aws",
		},
		{region: "cn-north-1", id: "aws-cn", dualStack: true, host: "sts.cn-north-1.api.amazonwebservices.com.cn"},
		{region: "eusc-de-east-1", id: "aws-eusc", host: "sts.eusc-de-east-1.amazonaws.eu"},
		{region: "us-iso-east-1", id: "aws-iso", host: "sts.us-iso-east-1.c2s.ic.gov"},
		{region: "us-isob-east-1", id: "aws-iso-b", host: "sts.us-isob-east-1.sc2s.sgov.gov"},
		{region: "eu-isoe-west-1", id: "aws-iso-e", host: "sts.eu-isoe-west-1.cloud.adc-e.uk"},
		{region: "us-isof-south-1", id: "aws-iso-f", host: "sts.us-isof-south-1.csp.hci.ic.gov"},
	} {
		p := ForRegion(c.region)
		if host := p.Host("sts", c.region, c.fips, c.dualStack); p.ID != c.id || host != c.host {
			t.Errorf("%s: got %s in %s, want %s in %s", c.region, host, p.ID, c.host, c.id)
		}
		for _, other := range all {
			if region, ok := other.STSRegion(c.host, ""); ok != (other.ID == c.id) || ok && region != c.region {
				t.Errorf("%s in %s: got %q, %v", c.host, other.ID, region, ok)
			}
		}
	}
}

func TestLookAlikesAreNotSTS(t *testing.T) {
	for _, host := range []string{
		"", "sts..amazonaws.com", "sts.s3.amazonaws.com", "sts.s3-us-west-2.amazonaws.com",
		"sts.s3-external-1.amazonaws.com", "sts.s3-fips-us-gov-west-1.amazonaws.com",
		"sts.s3-website-us-east-1.amazonaws.com", "sts.s3.us-east-1.amazonaws.com",
		"sts.us-east-1.elb.amazonaws.com", "sts.compute-1.amazonaws.com", "sts.us-east-1.amazonaws.com.",
		"sts.us-east-1.amazonaws.com.example.org", "xsts.us-east-1.amazonaws.com", "sts.us--1.amazonaws.com",
		"sts.us-east-.amazonaws.com", "sts.us-e/st-1.amazonaws.com", "sts.us-east-1.amazonaws.com:443",
		"sts.us-" + strings.Repeat("a", 70) + "-1.amazonaws.com",
	} {
		for _, p := range all {
			if _, ok := p.STSRegion(host, ""); ok {
				t.Errorf("%q passes for STS in %s", host, p.ID)
			}
		}
	}
}

func TestGlobalAndTrustedRegions(t *testing.T) {
	aws, _ := ByID("aws")
	china, _ := ByID("aws-cn")
	if region, _ := aws.STSRegion("sts.amazonaws.com", ""); region != "global" {
		t.Errorf("the global host is in %q", region)
	}
	if _, ok := china.STSRegion("sts.amazonaws.com", ""); ok {
		t.Error("the global host passes in China")
	}
	if _, ok := aws.STSRegion("sts.nz-north-1.amazonaws.com", "nz-north-1"); !ok {
		t.Error("the trusted region is refused")
	}
	if _, err := ByID("AWS"); err == nil || !strings.Contains(err.Error(), "aws-iso-f") {
		t.Errorf("got %v, want a list of partitions", err)
	}
}
