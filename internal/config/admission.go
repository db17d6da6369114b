package config

import (
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/document"
)

// admissionWebhook gives the name of the webhook's configuration, or "" for none.
func (r *reader) admissionWebhook() string {
	const key = "server.admissionWebhook"
	var name string
	r.text(key, &name)
	isName := strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789.-") == ""
	if isName && name != "true" && name != "false" {
		return name
	}
	r.Report(r.values[key], document.Warning, "%s: %q is not the name of a ValidatingWebhookConfiguration, "+
		"so the webhook is off; write aws-iam-authenticator, or remove the key", key, name)
	return ""
}
