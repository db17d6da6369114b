//go:build e2e && linux

package cluster

import (
	"crypto/tls"
	"testing"
)

const certFile = "/var/aws-iam-authenticator/cert.pem"

func (c *cluster) testRotation(t *testing.T) {
	developer := c.user(t, "Developer", "dev")
	oldCert := read(t, certFile)
	// A new pod runs init again, and makes kube-apiserver check the certificate again.
	replacePod := func() {
		c.sh(t, "kubectl -n kube-system rollout restart daemonset/aws-iam-authenticator")
		c.awaitRollout(t, shippedImage)
	}

	developer.noneRefused(t, func() {
		c.sh(t, snippet(t, "deploy.md", "--rotate=prepare"))
		replacePod()
	})
	c.restartAPIServer(t)

	developer.noneRefused(t, func() {
		c.sh(t, snippet(t, "deploy.md", "--rotate=finish"))
		if read(t, certFile) == oldCert {
			t.Fatal("the certificate has not changed")
		}
		eventually(t, func() error {
			conn, err := tls.Dial("tcp", "localhost:21362", trusting(t, certFile))
			if err != nil {
				return err
			}
			return conn.Close()
		})
		replacePod()
	})
	c.restartAPIServer(t)
	eventually(t, developer.login)
}
