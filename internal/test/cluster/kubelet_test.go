//go:build e2e && linux

package cluster

import (
	"fmt"
	"testing"
)

// testKubeletLogin must be the last step: it leaves the kubelet in need of a pod that it runs itself.
func (c *cluster) testKubeletLogin(t *testing.T) {
	const kubeconfig = "/var/lib/kubelet/kubeconfig"
	c.sh(t, snippet(t, "deploy.md", "{{EC2PrivateDNSName}}"))
	write(t, kubeconfig, snippet(t, "deploy.md", "name: kubelet"))
	c.await(t, "kubectl --kubeconfig "+kubeconfig+" auth whoami | grep -F system:node:"+nodeName)

	const renewed = "kubectl -n kube-node-lease get lease " + nodeName + " -o 'jsonpath={.spec.renewTime}'"
	c.kubelet.Stop()
	before := c.sh(t, renewed)
	c.startKubelet(t, "--kubeconfig="+kubeconfig, "--rotate-certificates=false")
	c.await(t, fmt.Sprintf(`now=$(%s); [ "$now" != %s ]`, renewed, before))
}
