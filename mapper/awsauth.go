package mapper

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/document"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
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
			if rule.mentionedIn(words) {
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

// mentions gives the ARNs, accounts and permission sets that text which does not
// parse names outside its comments, in lower case. Each must be there whole, so
// that role/Admin2 does not keep role/Admin.
func mentions(text string) map[string]bool {
	words := map[string]bool{}
	previous := ""
	for line := range strings.Lines(strings.ReplaceAll(lower(text), `\/`, "/")) {
		for word := range strings.FieldsFuncSeq(uncomment(line), func(c rune) bool { return strings.ContainsRune(" \t\r\n\"'`{}[]", c) }) {
			if word = strings.Trim(word, ",:"); word == "" {
				continue
			}
			if i := strings.Index(word, "arn:aws"); i >= 0 {
				words[word[i:]] = true
			} else if _, name, ok := strings.Cut(word, permissionSetKey+":"); ok {
				words[permissionSetKey+name] = true
			} else if strings.HasSuffix(previous, permissionSetKey) {
				words[permissionSetKey+word] = true
			} else {
				for account := range strings.FieldsFuncSeq(word, func(c rune) bool { return strings.ContainsRune(",:-", c) }) {
					words[account] = true
				}
			}
			previous = word
		}
	}
	return words
}

const permissionSetKey = "permissionsetname"

// uncomment errs towards seeing a comment, as people also try // in JSON.
func uncomment(line string) string {
	for i := range len(line) {
		if (line[i] == '#' || strings.HasPrefix(line[i:], "//")) && (i == 0 || !isAlphanumeric(rune(line[i-1]))) {
			return line[:i]
		}
	}
	return line
}

func (r *rule) mentionedIn(words map[string]bool) bool {
	if r.tier == bySSO {
		parts := strings.Split(r.key, ":")
		return words[parts[1]] && words[permissionSetKey+parts[2]]
	}
	return words[lower(r.Match)]
}
