package mapper

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/document"
	"github.com/awsiamauthenticator/aws-iam-authenticator/kube"
)

var awsAuth = kube.Resource{Path: "/api/v1/namespaces/kube-system/configmaps", Name: "aws-auth"}

func (b *backend) followAWSAuth(ctx context.Context, client *kube.Client) {
	var lastGood [len(lists)][]*rule
	var current map[string]string
	client.Watch(ctx, awsAuth, func(objects []kube.Object) {
		data, err := configMapData(objects)
		if err != nil {
			b.watchFailed(err)
			return
		}
		if b.table.Load() != nil && maps.Equal(data, current) {
			return
		}
		current = data
		r := b.reader(awsAuth.Name)
		for _, key := range r.awsAuth(data, &lastGood) {
			b.cfg.Logger.Error("the edit is not in force; of the last good rules, those that it still names stay", "backend", b.name, "source", key)
		}
		b.apply(r)
	}, b.watchFailed)
}

// configMapData gives the data of the one ConfigMap in objects, if it exists.
func configMapData(objects []kube.Object) (map[string]string, error) {
	var configMap struct{ Data map[string]string }
	if len(objects) == 0 {
		return nil, nil
	}
	err := json.Unmarshal(objects[0].JSON, &configMap)
	return configMap.Data, err
}

// awsAuth reads the ConfigMap's data, and names the keys that do not parse.
// Those keep such of their last good rules as they still mention: a typo must
// neither lock everyone out nor block a revocation.
func (r *reader) awsAuth(data map[string]string, lastGood *[len(lists)][]*rule) (broken []string) {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		r.checkDataKey(&yaml.Node{Value: key})
	}
	for i, l := range lists {
		r.Name = awsAuth.Name + "/" + l.name
		text, start := data[l.name], len(r.rules)
		if r.listText(l, text, func() ([]*yaml.Node, error) { return yaml.Parse([]byte(text)) }) {
			lastGood[i] = slices.Clone(r.rules[start:])
			continue
		}
		broken = append(broken, r.Name)
		r.rules = r.rules[:start]
		words := mentions(text)
		for _, rule := range lastGood[i] {
			if words[lower(rule.mention())] {
				r.rules = append(r.rules, rule)
			}
		}
	}
	return broken
}

// manifestData reads a ConfigMap manifest, and reports whether all its lists parse.
func (r *reader) manifestData(root *yaml.Node) bool {
	data, before := root.Get("data"), r.Errors
	if data != nil && data.Kind != yaml.Mapping {
		r.Report(data, document.Error, "data needs keys such as mapRoles; check the lines under it")
	}
	for key := range root.Pairs() {
		if slices.ContainsFunc(lists[:], func(l list) bool { return document.SameKey(l.name, key.Value) }) {
			r.Report(key, document.Error, "%q is outside data; indent it", key.Value)
		}
	}
	values := map[string]*yaml.Node{}
	for key, value := range data.Pairs() {
		if r.checkDataKey(key); values[key.Value] != nil {
			r.Report(key, document.Warning, "%q is repeated and the last one counts; merge the two", key.Value)
		}
		values[key.Value] = value
	}
	ok := r.Errors == before
	for _, l := range lists {
		n, start := values[l.name], len(r.rules)
		if !document.Absent(n) && n.Kind != yaml.Scalar {
			r.Report(n, document.Error, "a ConfigMap holds only text; write %s: | before the list", l.name)
			ok = false
		} else if r.backend == EKSConfigMap && n != nil && n.Style == yaml.Plain && document.Number(n.Value) != "" {
			r.Report(n, document.Error, "a ConfigMap holds only text; quote the value of %s", l.name)
		} else if n.Text() != "" && !r.listText(l, n.Value, n.ParseText) {
			r.rules, ok = r.rules[:start], false
		}
	}
	return ok
}

// checkDataKey warns of a key that is nearly one of ours. Other tools keep keys
// of their own in aws-auth.
func (r *reader) checkDataKey(key *yaml.Node) {
	if nearest, edits := document.Nearest(key.Value, []string{"mapRoles", "mapUsers", "mapAccounts"}); edits <= 2 && nearest != key.Value {
		r.Report(key, document.Warning, "unknown key %q is ignored; the nearest known key is %q, in exactly that case", key.Value, nearest)
	}
}
