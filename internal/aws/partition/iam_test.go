package partition

import (
	"strings"
	"testing"
)

func TestIAM(t *testing.T) {
	// The signing region, then the plain, FIPS, dual-stack and FIPS dual-stack hosts.
	endpoints := map[string]string{
		"aws": `us-east-1 iam.amazonaws.com iam-fips.amazonaws.com iam.global.api.aws iam-fips.global.api.aws`,
		"aws-us-gov": `us-gov-west-1 iam.us-gov.amazonaws.com iam.us-gov.amazonaws.com
			iam.us-gov.api.aws iam.us-gov.api.aws`,
		"aws-cn": `cn-north-1 iam.cn-north-1.amazonaws.com.cn iam-fips.amazonaws.com.cn
			iam.global.api.amazonwebservices.com.cn iam-fips.api.amazonwebservices.com.cn`,
		"aws-eusc": `eusc-de-east-1 iam.eusc-de-east-1.amazonaws.eu iam-fips.amazonaws.eu
			iam.global.api.amazonwebservices.eu iam-fips.api.amazonwebservices.eu`,
		"aws-iso": `us-iso-east-1 iam.us-iso-east-1.c2s.ic.gov iam-fips.us-iso-east-1.c2s.ic.gov
			iam.api.aws.ic.gov iam-fips.api.aws.ic.gov`,
		"aws-iso-b": `us-isob-east-1 iam.us-isob-east-1.sc2s.sgov.gov iam-fips.us-isob-east-1.sc2s.sgov.gov
			iam.api.aws.scloud iam-fips.api.aws.scloud`,
		"aws-iso-e": `eu-isoe-west-1 iam.eu-isoe-west-1.cloud.adc-e.uk iam-fips.cloud.adc-e.uk
			iam.api.cloud-aws.adc-e.uk iam-fips.api.cloud-aws.adc-e.uk`,
		"aws-iso-f": `us-isof-south-1 iam.us-isof-south-1.csp.hci.ic.gov iam-fips.csp.hci.ic.gov
			iam.api.aws.hci.ic.gov iam-fips.api.aws.hci.ic.gov`,
	}
	for _, p := range all {
		want := strings.Fields(endpoints[p.ID])
		for i, wantHost := range want[1:] {
			fips, dualStack := i%2 == 1, i >= 2
			host, region := p.IAM(fips, dualStack)
			if host != wantHost || region != want[0] {
				t.Errorf("%s, FIPS %v, dual-stack %v: %s in %s; want %s in %s",
					p.ID, fips, dualStack, host, region, wantHost, want[0])
			}
		}
	}
}
