package config

import (
	"slices"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/document"
)

func TestAdmissionWebhookNeedsAName(t *testing.T) {
	warnsOfLine2 := func(p document.Problem) bool { return p.Severity == document.Warning && p.Line == 2 }
	for _, value := range []string{"true", "false", "deploy/admission.yaml", "My Webhook"} {
		c, problems := read("server:\n  admissionWebhook: " + value)
		if c.Server.AdmissionWebhook != "" || !slices.ContainsFunc(problems, warnsOfLine2) {
			t.Errorf("%s gives %q and %v", value, c.Server.AdmissionWebhook, problems)
		}
	}
}
