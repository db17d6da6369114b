//go:build e2e && linux

package cluster

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

const (
	controlPlane = "kube-apiserver kube-controller-manager kube-scheduler"
	pauseImage   = "localhost/kubernetes/pause:test"

	shippedImage  = "localhost/aws-iam-authenticator:dev" // as the manifests name it
	nextImage     = "localhost/aws-iam-authenticator:next"
	releaseImage  = "localhost/aws-iam-authenticator:release"
	originalImage = "localhost/aws-iam-authenticator:original"
)

// An imageConfig is the part "config" of an OCI image's configuration.
type imageConfig struct {
	User            string
	Entrypoint, Env []string
}

// loadImages gives containerd all that the cluster runs, since there is no registry.
func (c *cluster) loadImages(t *testing.T) {
	c.loadProgram(t, built("pause"), "/pause", imageConfig{}, pauseImage)
	for name := range strings.FieldsSeq(controlPlane) {
		path, err := exec.LookPath(name)
		must(t, err)
		config := imageConfig{Env: []string{"PATH=/"}}
		c.loadProgram(t, path, "/"+name, config, "localhost/kubernetes/"+name+":"+c.version)
	}

	// These images are laid out as the Dockerfile does it. They also lead every call to
	// the local AWS, so that the manifests need no change for that.
	config := imageConfig{
		User: "65532:65532",
		Env: []string{
			"HTTPS_PROXY=" + c.aws.URL,
			"NO_PROXY=" + strings.Join([]string{serviceIP, nodeIP, apiName}, ","),
			"AWS_EC2_METADATA_SERVICE_ENDPOINT=" + c.aws.URL,
		},
	}
	for program, names := range map[string][]string{
		"current":  {shippedImage, nextImage},
		"release":  {releaseImage},
		"original": {originalImage},
	} {
		if exists(built(program)) {
			c.loadProgram(t, built(program), "/aws-iam-authenticator", config, names...)
		}
	}
}

// loadProgram makes an image of one program, in the format of "docker save".
func (c *cluster) loadProgram(t *testing.T, source, path string, config imageConfig, names ...string) {
	files := map[string]string{
		path:                                 read(t, source),
		"/etc/ssl/certs/ca-certificates.crt": read(t, c.aws.CAFile),
	}
	if loader := loaderOf(t, source); loader != "" {
		files[loader] = read(t, loader)
	}
	layer := archive(t, files)

	config.Entrypoint = []string{path}
	configJSON, err := json.Marshal(config)
	must(t, err)
	namesJSON, err := json.Marshal(names)
	must(t, err)
	const configFormat = `{"architecture": %q, "os": "linux", "config": %s,
		"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`
	const manifestFormat = `[{"Config": "config.json", "RepoTags": %s, "Layers": ["layer.tar"]}]`
	write(t, workDir+"/image.tar", archive(t, map[string]string{
		"layer.tar":     layer,
		"config.json":   fmt.Sprintf(configFormat, runtime.GOARCH, configJSON, sha256.Sum256([]byte(layer))),
		"manifest.json": fmt.Sprintf(manifestFormat, namesJSON),
	}))
	c.sh(t, "ctr -n k8s.io images import image.tar; rm image.tar")
}

// loaderOf returns the dynamic loader that a program names, or "". Kubernetes'
// programs from conda-forge need one, though no library.
func loaderOf(t *testing.T, path string) string {
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	program, err := elf.NewFile(file)
	must(t, err)
	for _, segment := range program.Progs {
		if segment.Type == elf.PT_INTERP {
			name, err := io.ReadAll(segment.Open())
			must(t, err)
			return string(bytes.TrimRight(name, "\x00"))
		}
	}
	return ""
}

// archive returns a tar file of contents by path.
func archive(t *testing.T, files map[string]string) string {
	var out strings.Builder
	writer := tar.NewWriter(&out)
	for path, contents := range files {
		header := &tar.Header{Name: strings.TrimPrefix(path, "/"), Mode: 0o755, Size: int64(len(contents))}
		must(t, writer.WriteHeader(header))
		_, err := io.WriteString(writer, contents)
		must(t, err)
	}
	must(t, writer.Close())
	return out.String()
}
