package cli_test

import "testing"

func TestExplainIsConditionalForANodeThatIsNotVerifiedYet(t *testing.T) {
	const rules = "\n  mapRoles: [{rolearn: '" + devRole + "', username: 'system:node:{{EC2PrivateDNSName}}'}]\n"
	for _, caller := range []string{devRole, "arn:aws:sts::111122223333:assumed-role/Dev/i-0123456789abcdef0"} {
		expect(t, run(t, "server:\n  verifyNodes: true"+rules, "explain", "-f", "-", caller), 0, "conditional")
		expect(t, run(t, "server:"+rules, "explain", "-f", "-", caller), 0, "granted")
	}
}
