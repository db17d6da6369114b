// Package authedit works out edits to the data of the aws-auth ConfigMap. It
// does no I/O, and changes no byte outside the rule that it adds or removes.
package authedit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/ascii"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/arn"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/document"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/edit"
	"github.com/awsiamauthenticator/aws-iam-authenticator/mapper"
)

// A Rule is for one of RoleARN, UserARN and a permission set.
type Rule struct {
	RoleARN, UserARN                        string
	PermissionSetName, AccountID, Partition string
	Username                                string
	Groups                                  []string
}

// An Edit is a change to the ConfigMap's data.
type Edit struct {
	Values   map[string]*string // the keys that change; nil removes one
	Diff     []string           // lines for a person to read
	Warnings []string
}

var listKeys = []string{"mapRoles", "mapUsers"}

// Add appends a rule, unless it is a duplicate or invalid.
func Add(data map[string]string, r Rule) (Edit, error) {
	key, fields := "mapRoles", []edit.Field{{Key: "rolearn", Value: r.RoleARN}}
	if r.UserARN != "" {
		key, fields[0] = "mapUsers", edit.Field{Key: "userarn", Value: r.UserARN}
	} else if r.RoleARN == "" {
		fields[0] = edit.Field{Key: "sso", Map: []edit.Field{{Key: "permissionSetName", Value: r.PermissionSetName}, {Key: "accountID", Value: r.AccountID}}}
		if r.Partition != "" {
			fields[0].Map = append(fields[0].Map, edit.Field{Key: "partition", Value: r.Partition})
		}
	}
	fields = append(fields, edit.Field{Key: "username", Value: r.Username})
	if len(r.Groups) > 0 {
		fields = append(fields, edit.Field{Key: "groups", List: r.Groups})
	}

	for _, k := range listKeys {
		// Append reports a broken list, and the other list is not this edit's concern.
		if items, _ := parseList(data[k]); r.last(items) >= 0 {
			return Edit{}, fmt.Errorf("aws-auth/%s:%d already has a rule for %s; to change it, remove it first", k, items[r.last(items)].Line, r)
		}
	}
	before, existed := data[key]
	after, err := edit.Append(before, fields)
	if err != nil {
		return Edit{}, cannotEdit(key, err)
	}
	// The lack of a final newline tells Remove to leave the key empty, not absent.
	if existed && before == "" {
		after = strings.TrimSuffix(after, "\n")
	}
	e := Edit{Values: map[string]*string{key: &after}, Diff: diff(key, before, after)}
	_, err = e.check(data)
	return e, err
}

// Remove takes out every rule for r's ARN or permission set, from both lists.
func Remove(data map[string]string, r Rule) (Edit, error) {
	e := Edit{Values: map[string]*string{}}
	for _, key := range listKeys {
		for text := data[key]; ; {
			items, err := parseList(text)
			if err != nil && strings.Contains(strings.ToLower(text), strings.ToLower(r.name())) {
				return Edit{}, cannotEdit(key, err)
			}
			i := r.last(items)
			if i < 0 {
				break
			}
			after, err := edit.Remove(text, i)
			if err != nil {
				return Edit{}, cannotEdit(key, err)
			}
			e.Diff = append(e.Diff, diff(key, text, after)...)
			if e.Values[key] = &after; after == "" && strings.HasSuffix(text, "\n") {
				e.Values[key] = nil
			}
			text = after
		}
	}
	if len(e.Values) == 0 {
		return Edit{}, fmt.Errorf("aws-auth has no rule for %s; list --backend-mode EKSConfigMap shows those it has", r)
	}
	s, err := e.check(data)
	who := cmp.Or(r.RoleARN, r.UserARN, "arn:"+cmp.Or(r.Partition, "aws")+":iam::"+r.AccountID+":role/AWSReservedSSO_"+r.PermissionSetName+"_0")
	if left := s.Explain(mapper.Identity{ARN: who}); left.Refusal == nil {
		e.Warnings = append(e.Warnings, fmt.Sprintf("%s still gets in, by the rule for %s", r, left.User.Rule.Match))
	}
	for _, rule := range s.Rules {
		if a, err := arn.Parse(strings.ToLower(rule.Match)); err == nil && ascii.EqualFold(a.Canonical().String(), r.caller()) {
			e.Warnings = append(e.Warnings, fmt.Sprintf("one session of %s still gets in, by the rule for %s", r, rule.Match))
		}
	}
	return e, err
}

func cannotEdit(key string, err error) error {
	return fmt.Errorf("cannot edit aws-auth/%s: %w (kubectl -n kube-system edit configmap aws-auth opens it)", key, err)
}

// check reads the result as the server would, and refuses any new error.
func (e *Edit) check(data map[string]string) (*mapper.Snapshot, error) {
	changed := map[string]string{}
	maps.Copy(changed, data)
	for key, value := range e.Values {
		if delete(changed, key); value != nil {
			changed[key] = *value
		}
	}
	known := map[string]int{}
	for _, p := range read(data).Problems {
		known[p.Message]++
	}
	var errs []error
	after := read(changed)
	for _, p := range after.Problems {
		if known[p.Message]--; known[p.Message] >= 0 {
			continue
		}
		if p.Severity == document.Error {
			errs = append(errs, errors.New("the edit would add an error: "+p.Message))
		} else if p.Severity == document.Warning {
			e.Warnings = append(e.Warnings, p.Message)
		}
	}
	return after, errors.Join(errs...)
}

func read(data map[string]string) *mapper.Snapshot {
	manifest := []byte(`{"kind": "ConfigMap", "metadata": {"name": "aws-auth"}, "data": {`)
	for _, key := range []string{"mapRoles", "mapUsers", "mapAccounts"} {
		manifest = fmt.Appendf(manifest, "%s: %s, ", key, yaml.QuoteJSON(data[key]))
	}
	return mapper.Read(context.Background(), mapper.Config{SSORoleMatch: true}, mapper.File{Name: "aws-auth", Data: append(manifest, "}}"...)})
}

// Patch gives the edit as a merge patch, which fails if the ConfigMap is no
// longer at that version, or with no version as a whole new ConfigMap.
func (e Edit) Patch(resourceVersion string) ([]byte, error) {
	type metadata struct {
		Name            string `json:"name"`
		ResourceVersion string `json:"resourceVersion,omitempty"`
	}
	return json.Marshal(struct {
		APIVersion string             `json:"apiVersion"`
		Kind       string             `json:"kind"`
		Metadata   metadata           `json:"metadata"`
		Data       map[string]*string `json:"data"`
	}{"v1", "ConfigMap", metadata{"aws-auth", resourceVersion}, e.Values})
}

func parseList(text string) ([]*yaml.Node, error) {
	docs, err := yaml.Parse([]byte(text))
	switch {
	case len(docs) == 0:
		return nil, err
	case docs[0].Kind == yaml.Sequence:
		return docs[0].Items, nil
	}
	return docs[:1], nil
}

// last gives the index of the last item that is for the same caller, or -1.
func (r Rule) last(items []*yaml.Node) int {
	for i, item := range slices.Backward(items) {
		sso := item.Get("sso")
		other := Rule{
			RoleARN: item.Get("rolearn").Text(), UserARN: item.Get("userarn").Text(),
			PermissionSetName: sso.Get("permissionSetName").Text(), AccountID: sso.Get("accountID").Text(), Partition: sso.Get("partition").Text(),
		}
		if ascii.EqualFold(r.caller(), other.caller()) {
			return i
		}
	}
	return -1
}

// caller leaves out a role's path, as matching does.
func (r Rule) caller() string {
	if a, err := arn.Parse(strings.ToLower(r.String())); err == nil && a.Kind == arn.Role {
		a.Path = ""
		return a.String()
	}
	return r.String()
}

// name is the part that any text about the caller must hold.
func (r Rule) name() string {
	name := cmp.Or(r.RoleARN, r.UserARN, r.PermissionSetName)
	return name[strings.LastIndexByte(name, '/')+1:]
}

func (r Rule) String() string {
	return cmp.Or(r.RoleARN, r.UserARN, "sso "+cmp.Or(r.Partition, "aws")+":"+r.AccountID+":"+r.PermissionSetName)
}
