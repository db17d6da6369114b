//go:build e2e

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

// An image is the result of make image, unpacked.
type image struct {
	name, rootfs string
	OCIv1        struct {
		Config struct {
			User            string
			Entrypoint, Env []string
		}
	}
}

// buildImage runs make image in a copy of the work tree, with buildah on storage of its own.
func buildImage(t *testing.T) *image {
	if os.Chown(t.TempDir(), serverUID, -1) != nil {
		t.Fatal("running containers as several users needs root")
	}
	tree, storage := copyWorkTree(t), t.TempDir()
	conf := mustWrite(t, filepath.Join(storage, "storage.conf"),
		fmt.Sprintf("[storage]\ndriver = \"vfs\"\nrunroot = %q\ngraphroot = %q\n", storage+"/run", storage+"/graph"))
	// The two other engines are installed and do not work, so make has to pass them over.
	for _, engine := range []string{"docker", "podman"} {
		must(t, os.WriteFile(filepath.Join(storage, engine), []byte("#!/bin/sh\nexit 1\n"), 0o755))
	}
	env := []string{
		"CONTAINERS_STORAGE_CONF=" + conf, "BUILDAH_ISOLATION=chroot", "PATH=" + storage + ":" + os.Getenv("PATH"),
	}
	// What is private to the builder must still be readable in the image.
	mustRun(t, buildCommand(tree, env, "sh", "-c", "umask 077 && make image"))
	buildah := func(args ...string) string {
		return strings.TrimSpace(mustRun(t, buildCommand(tree, env, "buildah", args...)))
	}
	img := &image{name: buildah("images", "--format", "{{.Name}}:{{.Tag}}")}
	must(t, json.Unmarshal([]byte(buildah("inspect", "--type=image", img.name)), img))
	img.rootfs = buildah("mount", buildah("from", "--pull=never", img.name))
	return img
}

// A node does what a kubelet would with a pod, using runc. Its host paths lie
// under root, and its host network is the tests' namespace.
type node struct {
	root  string
	image *image
	pod   podSpec
	// env and mounts are what a cluster adds to each container.
	env    []string
	mounts []ociMount
}

type ociMount struct {
	Destination string   `json:"destination"`
	Type        string   `json:"type"`
	Source      string   `json:"source"`
	Options     []string `json:"options,omitempty"`
}

func bindMount(source, destination string, readOnly bool) ociMount {
	m := ociMount{Destination: destination, Type: "bind", Source: source, Options: []string{"rbind"}}
	if readOnly {
		m.Options = append(m.Options, "ro")
	}
	return m
}

// newNode returns an empty node whose containers can reach only the local AWS.
// They trust it through a file beside the image's own roots.
func newNode(t *testing.T, img *image, pod podSpec, aws *awstest.AWS) *node {
	n := &node{root: t.TempDir(), image: img, pod: pod}
	n.env = []string{
		"HTTPS_PROXY=" + aws.URL, "AWS_EC2_METADATA_SERVICE_ENDPOINT=" + aws.URL, "SSL_CERT_DIR=/local-aws",
	}
	n.write(t, "/local-aws/ca.pem", readText(t, aws.CAFile))
	n.mounts = []ociMount{bindMount(n.path("/local-aws"), "/local-aws", true)}
	return n
}

func (n *node) path(hostPath string) string { return filepath.Join(n.root, hostPath) }

// write makes a file that belongs to root and that all may read.
func (n *node) write(t *testing.T, hostPath, text string) {
	path := n.path(hostPath)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.Chmod(filepath.Dir(path), 0o755))
	must(t, os.Chmod(mustWrite(t, path, text), 0o644))
}

// mountServiceAccount gives the pod its account's token, and in-cluster config.
func (n *node) mountServiceAccount(t *testing.T, c *cluster) (token string) {
	token = strings.TrimSpace(c.kubectl(t, "create", "token", "-n", "kube-system", n.pod.ServiceAccountName))
	n.write(t, "/account/token", token)
	n.write(t, "/account/ca.crt", readText(t, c.caFile))
	n.mounts = append(n.mounts, bindMount(n.path("/account"), "/var/run/secrets/kubernetes.io/serviceaccount", true))
	host, port, _ := strings.Cut(c.address, ":")
	n.env = append(n.env, "KUBERNETES_SERVICE_HOST="+host, "KUBERNETES_SERVICE_PORT="+port)
	return token
}

// volumeSource returns a volume's directory. A test writes a ConfigMap's keys
// to /configmaps/NAME.
func (n *node) volumeSource(t *testing.T, name string) string {
	v := n.pod.Volumes[slices.IndexFunc(n.pod.Volumes, func(v volume) bool { return v.Name == name })]
	if v.ConfigMap != nil {
		return n.path("/configmaps/" + v.ConfigMap.Name)
	}
	if v.EmptyDir != nil {
		path := n.path("/empty/" + name)
		must(t, os.MkdirAll(path, 0o777))
		must(t, os.Chmod(path, 0o777))
		return path
	}
	path := n.path(v.HostPath.Path)
	if _, err := os.Stat(path); err != nil && v.HostPath.Type == "DirectoryOrCreate" {
		must(t, os.MkdirAll(path, 0o755))
		must(t, os.Chmod(path, 0o755))
	}
	return path
}

const ociFormat = `{"ociVersion": "1.0.2", "root": {"path": %q, "readonly": %t}, "mounts": %s,
"process": {"cwd": "/", "args": %s, "env": %s, "user": {"uid": %d, "gid": %d}, "noNewPrivileges": %t,
  "capabilities": {"bounding": %[9]s, "effective": %[9]s, "permitted": %[9]s}},
"linux": {"namespaces": [{"type": "mount"}, {"type": "pid"}, {"type": "ipc"}], "resources": {"memory": {"limit": %d}}}}`

// runc returns the command that runs a container just as the pod describes it.
func (n *node) runc(t *testing.T, c container) harness.Command {
	security := c.SecurityContext
	if c.Image != n.image.name || !n.pod.HostNetwork || !slices.Equal(security.Capabilities.Drop, []string{"ALL"}) {
		t.Fatalf("container %s needs the image %s, the host's network and no default capabilities",
			c.Name, n.image.name)
	}
	mounts := append([]ociMount{
		{Destination: "/proc", Type: "proc", Source: "proc"},
		{Destination: "/dev", Type: "tmpfs", Source: "tmpfs", Options: []string{"mode=755"}},
	}, n.mounts...)
	for _, m := range c.VolumeMounts {
		mounts = append(mounts, bindMount(n.volumeSource(t, m.Name), m.MountPath, m.ReadOnly))
	}
	env := slices.Concat(n.image.OCIv1.Config.Env, n.env)
	for _, e := range c.Env {
		env = append(env, e.Name+"="+e.Value)
	}
	capabilities := []string{}
	for _, name := range security.Capabilities.Add {
		capabilities = append(capabilities, "CAP_"+name)
	}
	quote := func(v any) []byte {
		data, err := json.Marshal(v)
		must(t, err)
		return data
	}
	bundle := t.TempDir()
	args := slices.Concat(n.image.OCIv1.Config.Entrypoint, c.Args)
	spec := fmt.Sprintf(ociFormat, n.image.rootfs, security.ReadOnlyRootFilesystem, quote(mounts),
		quote(args), quote(env), security.RunAsUser, security.RunAsGroup,
		!security.AllowPrivilegeEscalation, quote(capabilities), mebibytes(t, c.Resources.Limits.Memory)<<20)
	mustWrite(t, filepath.Join(bundle, "config.json"), spec)
	id := fmt.Sprint("e2e-", os.Getpid(), "-", reservePort())
	command := harness.Command{
		Path: "runc",
		Dir:  bundle,
		Env:  []string{"PATH=" + os.Getenv("PATH")},
		Args: []string{"--root", bundle + "/state", "delete", "--force", id},
	}
	remove := command
	t.Cleanup(func() { remove.Run() }) // it fails if the container has ended by itself
	command.Args = []string{"--root", bundle + "/state", "run", "--pid-file", n.path("/pid"), id}
	return command
}

func mebibytes(t *testing.T, quantity string) int {
	number, _, _ := strings.Cut(quantity, "Mi")
	n, err := strconv.Atoi(number)
	must(t, err)
	return n
}

// initialize runs the pod's init containers.
func (n *node) initialize(t *testing.T) {
	for _, c := range n.pod.InitContainers {
		mustRun(t, n.runc(t, c))
	}
}

// start runs the pod and waits for its probes. The server's client trusts only
// the certificate on the node.
func (n *node) start(t *testing.T) *harness.Server {
	n.initialize(t)
	c := n.pod.Containers[0]
	run := n.runc(t, c)
	process, err := run.Start(n.path("/server.log"))
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(readText(t, n.path(certPath))))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	s := &harness.Server{
		Process: process,
		URL:     "https://localhost:21362",
		Client:  &http.Client{Transport: transport, Timeout: harness.Patience},
	}
	t.Cleanup(func() {
		s.Stop()
		if t.Failed() {
			t.Logf("the end of the container's log:\n%s", lastLines(s.Log()))
		}
	})
	for _, p := range []probe{c.LivenessProbe, c.ReadinessProbe} {
		harness.Eventually(t, func() error {
			if s.Exited() {
				t.Fatal("the container has exited")
			}
			if p.Exec.Command != nil {
				return execIn(run, p.Exec.Command)
			}
			code, body, err := s.Get(fmt.Sprint("http://", p.HTTPGet.Host, ":", p.HTTPGet.Port, p.HTTPGet.Path))
			if err == nil && code != 200 {
				err = fmt.Errorf("%s answers %d: %s", p.HTTPGet.Path, code, body)
			}
			return err
		})
	}
	return s
}

// execIn runs a program in the container that run has started.
func execIn(run harness.Command, program []string) error {
	root, id := run.Args[1], run.Args[len(run.Args)-1]
	run.Args = append([]string{"--root", root, "exec", id}, program...)
	result, err := run.Run()
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("%q: %v", program, result)
	}
	return err
}

// status returns the first word of a field of the running container's /proc/PID/status.
func (n *node) status(t *testing.T, field string) string {
	_, rest, _ := strings.Cut(readText(t, "/proc/"+readText(t, n.path("/pid"))+"/status"), "\n"+field+":")
	return strings.Fields(rest)[0]
}

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}
