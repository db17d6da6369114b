package kube

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/safefile"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
)

const serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"

// settings is all that it takes to reach one cluster as one user.
type settings struct {
	origin             string // where they came from, for errors
	server, serverName string
	ca                 []byte // PEM; nil means the system's roots
	insecure           bool
	proxy              *url.URL // nil means as the environment says
	user               user
}

type user struct {
	token, cert, key source
	plugin           *plugin // set only if the others are not
}

func loadSettings(cfg Config) (*settings, error) {
	var paths []string
	if cfg.Kubeconfig != "" {
		paths = []string{cfg.Kubeconfig}
	} else if cfg.DefaultKubeconfig {
		paths = filepath.SplitList(os.Getenv("KUBECONFIG"))
		if home, err := os.UserHomeDir(); err == nil && len(paths) == 0 {
			paths = []string{filepath.Join(home, ".kube", "config")}
		}
	}
	k := kubeconfig{entries: map[entryKey]entry{}}
	for _, path := range paths {
		if err := k.merge(path); err != nil && (cfg.Kubeconfig != "" || !errors.Is(err, fs.ErrNotExist)) {
			return nil, fmt.Errorf("reading the kubeconfig: %w", err)
		}
	}
	context := cmp.Or(cfg.Context, k.currentContext)
	switch {
	case context == "" && cfg.Master != "":
		return &settings{}, nil
	case len(k.paths) > 0:
		return k.settings(context, cfg.Master != "")
	case context != "":
		return nil, fmt.Errorf("there is no kubeconfig in which to find the context %q; give --kubeconfig", context)
	}
	return inCluster(serviceAccountDir, paths)
}

// inCluster returns the settings that a pod is given. tried lists the
// kubeconfigs that were looked for first.
func inCluster(dir string, tried []string) (*settings, error) {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		where := ""
		if len(tried) > 0 {
			where = " at " + strings.Join(tried, " or ")
		}
		return nil, fmt.Errorf("no kubeconfig%s, and no KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT as in a pod; give --kubeconfig", where)
	}
	s := &settings{origin: "the pod's service account", server: "https://" + net.JoinHostPort(host, port)}
	s.user.token.path = filepath.Join(dir, "token")
	var err error
	if s.ca, err = (source{path: filepath.Join(dir, "ca.crt")}).read(); err != nil {
		return nil, fmt.Errorf("%s: %w; a static pod has none, so give it --kubeconfig", s.origin, err)
	}
	return s, nil
}

// A kubeconfig is one or more files, merged. The first to define a thing wins.
type kubeconfig struct {
	paths          []string
	currentContext string
	entries        map[entryKey]entry
}

type entryKey struct{ kind, name string }

// An entry is the body of a named cluster, user or context.
type entry struct {
	*yaml.Node        // nil if the body is absent
	where      string // file, line and name, for errors
	dir        string // what relative paths start from
}

func (k *kubeconfig) merge(path string) error {
	data, err := safefile.Read(path)
	if err != nil {
		return err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return err
	}
	docs, err := yaml.Parse(data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	k.paths = append(k.paths, path)
	if len(docs) == 0 || docs[0].Kind == yaml.Null {
		return nil
	}
	root := docs[0]
	if root.Kind != yaml.Mapping {
		return fmt.Errorf("%s is not a kubeconfig, which has clusters, users and contexts", path)
	}
	if kind := root.Get("kind"); kind != nil && kind.Value != "Config" {
		return fmt.Errorf(`%s:%d: the kind is %.40q, but a kubeconfig's is "Config"`, path, kind.Line, kind.Value)
	}
	k.currentContext = cmp.Or(k.currentContext, root.Get("current-context").Text())
	seen := map[entryKey]bool{}
	for _, kind := range []string{"cluster", "user", "context"} {
		items, err := listAt(root, kind+"s")
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		for _, item := range items {
			key := entryKey{kind, item.Get("name").Text()}
			e := entry{item.Get(kind), fmt.Sprintf("%s:%d: %s %q", path, item.Line, kind, key.name), dir}
			if seen[key] {
				return fmt.Errorf("%s is defined twice; remove one", e.where)
			}
			seen[key] = true
			if _, earlier := k.entries[key]; !earlier {
				k.entries[key] = e
			}
		}
	}
	return nil
}

func (k *kubeconfig) settings(contextName string, haveServer bool) (*settings, error) {
	s := &settings{origin: "kubeconfig " + strings.Join(k.paths, ", ")}
	if contextName == "" {
		return nil, fmt.Errorf("%s has no current-context; set one with kubectl config use-context", s.origin)
	}
	context, ok := k.entries[entryKey{"context", contextName}]
	if !ok {
		return nil, fmt.Errorf("%s has no context %q; kubectl config get-contexts lists them", s.origin, contextName)
	}
	for _, kind := range []string{"cluster", "user"} {
		name := context.Get(kind).Text()
		if _, ok := k.entries[entryKey{kind, name}]; !ok && name != "" {
			return nil, fmt.Errorf("%s names the %s %q, which is not defined", context.where, kind, name)
		}
	}
	cluster := k.entries[entryKey{"cluster", context.Get("cluster").Text()}]
	if err := s.readCluster(cluster); err != nil {
		return nil, fmt.Errorf("%s: %w", cluster.where, err)
	}
	if s.server == "" && !haveServer {
		return nil, fmt.Errorf("%s leads to no cluster with a server", context.where)
	}
	user := k.entries[entryKey{"user", context.Get("user").Text()}]
	if err := s.user.read(user, cluster); err != nil {
		return nil, fmt.Errorf("%s: %w", user.where, err)
	}
	return s, nil
}

func (s *settings) readCluster(e entry) error {
	s.server, s.serverName = e.Get("server").Text(), e.Get("tls-server-name").Text()
	ca, err := e.source("certificate-authority")
	if err != nil {
		return err
	}
	if s.insecure, err = boolAt(e.Node, "insecure-skip-tls-verify"); err != nil {
		return err
	}
	if s.insecure && ca.isSet() {
		return errors.New("insecure-skip-tls-verify and a certificate authority contradict each other; remove one")
	}
	if text := e.Get("proxy-url").Text(); text != "" {
		s.proxy, err = url.Parse(text)
		if err != nil || s.proxy.Host == "" || !slices.Contains([]string{"http", "https", "socks5"}, s.proxy.Scheme) {
			return errors.New("proxy-url must be an http, https or socks5 URL") // the text may hold a password
		}
	}
	s.ca, err = ca.read()
	return err
}

func (u *user) read(e, cluster entry) (err error) {
	for _, key := range []string{"username", "password", "auth-provider", "as", "as-uid", "as-groups", "as-user-extra"} {
		if n := e.Get(key); n != nil && (n.Value != "" || len(n.Items) > 0) {
			return fmt.Errorf("%s is not supported; use a client certificate, a token or an exec plugin, without impersonation", key)
		}
	}
	u.token = source{[]byte(e.Get("token").Text()), e.resolve(e.Get("tokenFile").Text())}
	if u.cert, err = e.source("client-certificate"); err != nil {
		return err
	}
	if u.key, err = e.source("client-key"); err != nil {
		return err
	}
	if u.cert.isSet() != u.key.isSet() {
		return errors.New("client-certificate and client-key go together, and one is missing")
	}
	// As in kubectl, a token or a certificate turns the plugin off.
	if exec := e.Get("exec"); exec != nil && !u.token.isSet() && !u.cert.isSet() {
		if u.plugin, err = readPlugin(entry{Node: exec, dir: e.dir}, cluster); err != nil {
			return fmt.Errorf("exec: %w", err)
		}
	}
	return nil
}

func readPlugin(e, cluster entry) (*plugin, error) {
	const v1, v1beta1 = "client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"
	p := &plugin{
		apiVersion:      e.Get("apiVersion").Text(),
		command:         e.Get("command").Text(),
		interactiveMode: e.Get("interactiveMode").Text(),
		installHint:     e.Get("installHint").Text(),
	}
	if p.apiVersion == v1beta1 {
		p.interactiveMode = cmp.Or(p.interactiveMode, "IfAvailable")
	}
	switch {
	case p.apiVersion != v1 && p.apiVersion != v1beta1:
		return nil, fmt.Errorf("apiVersion %q is not supported; use %s", p.apiVersion, v1)
	case !slices.Contains([]string{"Never", "IfAvailable", "Always"}, p.interactiveMode):
		return nil, errors.New("interactiveMode must be Never, IfAvailable or Always")
	case p.command == "":
		return nil, errors.New("command is missing")
	case filepath.Base(p.command) != p.command:
		p.command = e.resolve(p.command)
	}
	args, argsErr := listAt(e.Node, "args")
	for _, arg := range args {
		if arg.Kind != yaml.Scalar {
			return nil, fmt.Errorf("the argument on line %d is not text; quote it", arg.Line)
		}
		p.args = append(p.args, arg.Value)
	}
	env, envErr := listAt(e.Node, "env")
	for _, v := range env {
		if v.Get("name").Text() == "" {
			return nil, fmt.Errorf("the variable on line %d needs a name and a value", v.Line)
		}
		p.env = append(p.env, v.Get("name").Text()+"="+v.Get("value").Text())
	}
	var boolErr error
	p.provideClusterInfo, boolErr = boolAt(e.Node, "provideClusterInfo")
	extensions, _ := listAt(cluster.Node, "extensions")
	for _, extension := range extensions {
		if name := extension.Get("name").Text(); p.provideClusterInfo && name == "client.authentication.k8s.io/exec" {
			return nil, fmt.Errorf("the cluster extension %s is not supported; pass its settings in args or env", name)
		}
	}
	return p, cmp.Or(argsErr, envErr, boolErr)
}

// source reads a setting given as a path under key, or in base64 under key-data.
func (e entry) source(key string) (source, error) {
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(e.Get(key+"-data").Text()), ""))
	if err != nil {
		return source{}, fmt.Errorf("%s-data: %w", key, err)
	}
	path := e.resolve(e.Get(key).Text())
	if len(data) == 0 {
		return source{path: path}, nil
	}
	if path != "" {
		return source{}, fmt.Errorf("both %s and %[1]s-data are set; remove one", key)
	}
	return source{data: data}, nil
}

func (e entry) resolve(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(e.dir, path)
}

func listAt(parent *yaml.Node, key string) ([]*yaml.Node, error) {
	n := parent.Get(key)
	if n == nil {
		return nil, nil
	}
	if n.Kind != yaml.Sequence {
		return nil, fmt.Errorf("%s on line %d must be a list", key, n.Line)
	}
	return n.Items, nil
}

func boolAt(parent *yaml.Node, key string) (bool, error) {
	switch strings.ToLower(parent.Get(key).Text()) {
	case "true", "yes", "on": // kubectl reads YAML 1.1
		return true, nil
	case "false", "no", "off", "":
		return false, nil
	}
	return false, fmt.Errorf("%s must be true or false", key)
}
