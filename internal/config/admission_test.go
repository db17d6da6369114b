package config

import "testing"

func TestAdmissionWebhookNeedsAName(t *testing.T) {
	for _, value := range []string{"true", "false", "deploy/admission.yaml", "My Webhook"} {
		c, problems := read("server:\n  admissionWebhook: " + value)
		if c.Server.AdmissionWebhook != "" || len(problems) != 1 || problems[0].Line != 2 {
			t.Errorf("%s gives %q and %v", value, c.Server.AdmissionWebhook, problems)
		}
	}
}
