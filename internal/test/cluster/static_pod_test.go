//go:build e2e && linux

package cluster

import (
	"fmt"
	"testing"
)

const (
	staticPod      = "pod/aws-iam-authenticator-" + nodeName
	staticManifest = "/etc/kubernetes/manifests/aws-iam-authenticator.yaml"
	installStatic  = "install -m 0600 deploy/static-pod.yaml " + staticManifest
)

// awaitStaticPod waits until the pod is ready, with its server from image.
func (c *cluster) awaitStaticPod(t *testing.T, image string) {
	t.Helper()
	const state = "{.spec.containers[0].image} {.status.containerStatuses[0].ready}"
	c.await(t, fmt.Sprintf(`[ "$(kubectl -n kube-system get %s -o 'jsonpath=%s')" = "%s true" ]`,
		staticPod, state, image))
}

func (c *cluster) testKubeadmInit(t *testing.T) {
	write(t, workDir+"/config.yaml", snippet(t, "deploy.md", "clusterID: "+clusterID))
	c.sh(t, "mkdir /etc/kubernetes/manifests")
	c.sh(t, snippet(t, "deploy.md", "install -m 0644 config.yaml"))
	c.kubeadmInit(t)
	c.awaitStaticPod(t, shippedImage)
	eventually(t, c.admin(t).login)
}

func (c *cluster) testStaticPodReadsAWSAuth(t *testing.T) {
	c.sh(t, snippet(t, "deploy.md", "create rolebinding"))
	c.sh(t, snippet(t, "deploy.md", "kubeadm kubeconfig user"))
	settings := snippet(t, "deploy.md", "kubeconfig: /etc/aws-iam-authenticator/")
	config := replace(t, read(t, workDir+"/config.yaml"), "server:\n", settings)
	write(t, "/etc/aws-iam-authenticator/config.yaml", config)
	c.sh(t, "rm "+staticManifest)
	c.await(t, "! kubectl -n kube-system get pods -o name | grep aws-iam-authenticator")
	c.sh(t, installStatic)
	c.awaitStaticPod(t, shippedImage)

	c.sh(t, "aws-iam-authenticator add role --prompt=false --rolearn "+rolePrefix+"Developer"+
		" --username 'dev:{{SessionName}}' --groups developers")
	eventually(t, c.user(t, "Developer", "dev").login)
}

func (c *cluster) testStaticPodUpgrade(t *testing.T) {
	const path = workDir + "/deploy/static-pod.yaml"
	write(t, path, replace(t, read(t, path), shippedImage, nextImage))
	c.admin(t).during(t, func() {
		c.sh(t, installStatic)
		c.awaitStaticPod(t, nextImage)
	})
}

// rollBackScript returns the docs' commands that put the original in a pod, ending with those that hold marker.
func rollBackScript(t *testing.T, marker string) string {
	pod := replace(t, snippet(t, "migration.md", `"initContainers": null`), "ORIGINAL_IMAGE", originalImage)
	return pod + snippet(t, "migration.md", marker)
}

func (c *cluster) testStaticPodRollBack(t *testing.T) {
	needOriginal(t)
	c.admin(t).during(t, func() {
		c.sh(t, rollBackScript(t, "patch --local"))
		c.awaitStaticPod(t, originalImage)
	})
	eventually(t, c.user(t, "Developer", "dev").login)
}
