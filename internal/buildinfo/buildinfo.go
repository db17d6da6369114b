// Package buildinfo says which build this is.
package buildinfo

// The Makefile sets these at link time.
var (
	Version = "unversioned"
	Commit  = ""
	Date    = ""
)

// UserAgent marks our calls in CloudTrail and in Kubernetes audit logs.
func UserAgent() string { return "aws-iam-authenticator/" + Version }
