package document

import (
	"fmt"
	"slices"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
)

// ConfigKeys are all the keys of the config file.
var ConfigKeys = []string{
	"clusterID", "log-verbosity",
	"role", "defaultRole", "externalID", "sessionName", "forwardSessionName", "region", "tokenOnly", "cache",
	"server.address", "server.port", "server.hostname", "server.healthAddress", "server.metricsAddress",
	"server.stateDir", "server.generateKubeconfig", "server.kubeconfigPregenerated",
	"server.partition", "server.region", "server.additionalSTSHosts", "server.scrubbedAccounts",
	"server.backendMode", "server.kubeconfig", "server.master", "server.reservedPrefixConfig",
	"server.dynamicfilepath", "server.dynamicfileUserIDStrict", "server.dynamicBackendModePath",
	"server.ec2DescribeInstancesRoleARN", "server.sourceARN", "server.accounts", "server.verifyNodes",
	"server.ec2DescribeInstancesQps", "server.ec2DescribeInstancesBurst",
	"server.mapRoles", "server.mapUsers", "server.mapAccounts",
}

// Settings parses a config file and gives its values under their ConfigKeys,
// whether they are nested or dotted. It reports false if the file does not parse.
func (d *Document) Settings(data []byte) (map[string]*yaml.Node, bool) {
	root, ok := d.Mapping(data)
	if !ok {
		return nil, false
	}
	values := make([]*yaml.Node, len(ConfigKeys))
	assign := func(key *yaml.Node, name string, value *yaml.Node) {
		if meant := misplaced(name); meant != "" {
			d.Report(key, Warning, "unknown key %q is ignored; the nearest known key is %q, so check its indentation", name, meant)
		} else {
			d.assign(values, ConfigKeys, key, name, value)
		}
	}
	var server *yaml.Node // the key of the last such section
	for key := range root.Pairs() {
		if SameKey("server", key.Value) {
			server = key
		}
	}
	for key, value := range root.Pairs() {
		_, edits := Nearest(key.Value, []string{"server"})
		switch {
		case key == server && !Absent(value) && value.Kind != yaml.Mapping:
			d.Report(key, Warning, "%q needs keys and values, and is ignored; check the lines under it", key.Value)
		case key == server:
			for inner, value := range value.Pairs() {
				assign(inner, key.Value+"."+inner.Value, value)
			}
		case edits == 0:
			d.Report(key, Warning, "%q is repeated and the last one counts; merge this one into it", key.Value)
		case edits <= 2:
			d.Report(key, Warning, `unknown key %q is ignored; the nearest known key is "server"`, key.Value)
		default:
			assign(key, key.Value, value)
		}
	}
	settings := map[string]*yaml.Node{}
	for i, value := range values {
		if !Absent(value) {
			settings[ConfigKeys[i]] = value
		}
	}
	return settings, true
}

// misplaced gives the key that an unknown one would be inside or outside server.
func misplaced(name string) string {
	other := "server." + name
	if prefix, rest, ok := strings.Cut(name, "."); ok && SameKey("server", prefix) {
		other = rest
	}
	is := func(name string) int {
		return slices.IndexFunc(ConfigKeys, func(key string) bool { return SameKey(key, name) })
	}
	if i := is(other); i >= 0 && is(name) < 0 {
		return ConfigKeys[i]
	}
	return ""
}

// Backend gives today's name of a backend.
func Backend(name string) (string, error) {
	known := []string{"MountedFile", "EKSConfigMap", "CRD", "DynamicFile"}
	switch {
	case name == "File":
		return "MountedFile", nil
	case name == "ConfigMap":
		return "EKSConfigMap", nil
	case slices.Contains(known, name):
		return name, nil
	}
	return "", fmt.Errorf("unknown backend %q; use one of %s", name, strings.Join(known, ", "))
}
