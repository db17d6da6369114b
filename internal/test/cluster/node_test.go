//go:build e2e && linux

package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

const (
	clusterID  = "prod.example.com"
	rolePrefix = "arn:aws:iam::111122223333:role/"
	instanceID = "i-0123456789abcdef0"

	// patience is reached only by a failure, or on a machine under great load.
	patience = 5 * time.Minute
)

const containerdConfig = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "` + pauseImage + `"
# The sandbox may lack the rights for these.
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
`

// No pod uses this network, but without one the node is not ready.
const networkConfig = `{"cniVersion": "0.3.1", "name": "none", "plugins": [{"type": "loopback"}]}`

// kubeadmFormat takes the version, and the ClusterConfiguration of the docs, which must end with apiServer.
const kubeadmFormat = `apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: ` + nodeIP + `, bindPort: 443}
nodeRegistration: {criSocket: "unix:///run/containerd/containerd.sock", imagePullPolicy: Never}
skipPhases: [preflight, addon]
timeouts: {kubernetesAPICall: 5m}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
failSwapOn: false
oomScoreAdj: 0
makeIPTablesUtilChains: false
resolvConf: /etc/resolv.conf
syncFrequency: 5s # how soon a pod sees a changed ConfigMap
# How full the machine is must not matter.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
---
kubernetesVersion: %s
imageRepository: localhost/kubernetes
etcd: {external: {endpoints: ["http://127.0.0.1:2379"]}}
# With no lease to lose, these two outlive a restart of kube-apiserver.
scheduler:
  extraArgs:
    - {name: leader-elect, value: "false"}
controllerManager:
  extraArgs:
    - {name: leader-elect, value: "false"}
    # While the only kube-apiserver restarts, the node must not be taken for lost. Its
    # pods would count as not ready, and a rollout deletes such a pod without waiting.
    - {name: node-monitor-grace-period, value: 1h}
%s  certSANs: [` + apiName + `]
`

// A cluster is the sandbox's one node.
type cluster struct {
	aws     *awstest.AWS
	version string // of Kubernetes
	kubelet *harness.Process
}

// newNode starts all but the kubelet, and puts an operator's files in workDir.
func newNode(t *testing.T) *cluster {
	c := &cluster{aws: awstest.Start(t)}
	c.aws.Record(false)
	c.aws.AddInstances(awstest.Instance{ID: instanceID, PrivateDNSName: nodeName})
	nodeKeys := c.aws.Session(rolePrefix+"KubernetesNode", instanceID, 6*time.Hour)
	c.aws.SetIMDS(awstest.IMDSConfig{Region: "eu-west-1", V2Only: true, Keys: nodeKeys})
	t.Cleanup(func() {
		if t.Failed() {
			c.showState(t)
		}
	})

	must(t, os.CopyFS(workDir+"/deploy", os.DirFS(projectRoot+"/deploy")))
	c.sh(t, "install "+built("current")+" /usr/local/bin/aws-iam-authenticator")
	c.version = c.sh(t, "kubeadm version -o short")
	write(t, "/etc/containerd/config.toml", containerdConfig)
	write(t, "/etc/cni/net.d/none.conflist", networkConfig)
	c.start(t, "etcd", "--data-dir=etcd", "--listen-client-urls=http://127.0.0.1:2379",
		"--advertise-client-urls=http://127.0.0.1:2379")
	c.start(t, "containerd")
	c.await(t, "ctr version")
	c.loadImages(t)
	return c
}

func (c *cluster) kubeadmInit(t *testing.T) {
	// conda-forge's etcd is too old for streamed lists.
	fromDocs := replace(t, snippet(t, "deploy.md", "kind: ClusterConfiguration"),
		"  extraArgs:\n", "  extraArgs:\n    - {name: feature-gates, value: WatchList=false}\n")
	write(t, workDir+"/kubeadm.yaml", fmt.Sprintf(kubeadmFormat, c.version, fromDocs))
	kubeadm := c.start(t, "kubeadm", "init", "--config=kubeadm.yaml", "--skip-token-print")

	// There is no systemd to start the kubelet once kubeadm has written its files.
	eventually(t, func() error {
		if !kubeadm.Exited() && !strings.Contains(kubeadm.Log(), "[wait-control-plane]") {
			return errors.New("kubeadm does not get to the control plane")
		}
		return nil
	})
	c.startKubelet(t, "--kubeconfig=/etc/kubernetes/kubelet.conf")
	eventually(t, func() error {
		if !kubeadm.Exited() {
			return errors.New("kubeadm does not finish")
		}
		return nil
	})
	if !kubeadm.Wait().Success() {
		t.Fatalf("kubeadm init failed:\n%s", kubeadm.Log())
	}
}

func (c *cluster) startKubelet(t *testing.T, args ...string) {
	c.kubelet = c.start(t, "kubelet", append(args, "--config=/var/lib/kubelet/config.yaml", "--node-ip="+nodeIP)...)
}

// restartAPIServer kills kube-apiserver, and waits for the one that the kubelet starts next.
func (c *cluster) restartAPIServer(t *testing.T) {
	const containerID = "kubectl -n kube-system get pod/kube-apiserver-" + nodeName +
		" -o 'jsonpath={.status.containerStatuses[0].containerID}'"
	old := c.sh(t, containerID)
	c.sh(t, "ctr -n k8s.io tasks kill --signal SIGKILL "+strings.TrimPrefix(old, "containerd://"))
	c.await(t, fmt.Sprintf(`id=$(%s); [ -n "$id" ]; [ "$id" != %s ]; kubectl get --raw /readyz`, containerID, old))
}

func (c *cluster) command(path string, args ...string) harness.Command {
	env := []string{
		"PATH=/usr/local/bin:" + os.Getenv("PATH"),
		"HOME=" + workDir,
		"KUBECONFIG=/etc/kubernetes/admin.conf",
		"AWS_EC2_METADATA_SERVICE_ENDPOINT=" + c.aws.URL,
		"NODE=" + nodeName,
	}
	return harness.Command{Path: path, Args: args, Env: env, Dir: workDir, Timeout: patience}
}

// start leaves a program running until the sandbox ends.
func (c *cluster) start(t *testing.T, program string, args ...string) *harness.Process {
	process, err := c.command(program, args...).Start(filepath.Join(workDir, program+".log"))
	must(t, err)
	return process
}

// try runs shell commands as root in workDir, until one fails.
func (c *cluster) try(script string) (stdout string, err error) {
	result, err := c.command("sh", "-ec", `sudo() { "$@"; }; `+script).Run()
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("%s\n%v", script, result)
	}
	return strings.TrimSpace(result.Stdout), err
}

// sh is try for commands that must succeed.
func (c *cluster) sh(t *testing.T, script string) string {
	t.Helper()
	stdout, err := c.try(script)
	must(t, err)
	return stdout
}

// await repeats commands until they succeed.
func (c *cluster) await(t *testing.T, script string) {
	t.Helper()
	eventually(t, func() error {
		_, err := c.try(script)
		return err
	})
}

func (c *cluster) showState(t *testing.T) {
	state, _ := c.try(`set +e; exec 2>&1
		kubectl --request-timeout=10s -n kube-system get pods,daemonsets -o wide
		kubectl --request-timeout=10s -n kube-system get events --sort-by=.lastTimestamp | tail -n 20
		tail -n 15 *.log /var/log/pods/*/*/*.log | cut -c 1-400`)
	t.Log(state)
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	must(t, harness.Poll(patience, func() error {
		err := try()
		if err != nil {
			time.Sleep(500 * time.Millisecond) // leave the processor to the cluster
		}
		return err
	}))
}
