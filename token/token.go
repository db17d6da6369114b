// Package token makes and checks the bearer tokens with which IAM principals
// log in to Kubernetes.
//
// A token is a presigned STS GetCallerIdentity URL whose signature covers the
// cluster's ID. [Generate] makes one from the caller's AWS credentials, and a
// [Verifier] has STS say who signed it. [WrapTransport] adds one to the requests
// of an HTTP client, and renews it. Anyone who holds a token can use it on
// that cluster for 15 minutes, so keep it out of logs.
package token

const (
	prefix          = "k8s-aws-v1."
	clusterIDHeader = "x-k8s-aws-id"
)
