package edit

import "github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"

// A Field is one key of an item. Its value is List or Map if one of them is not
// nil, and otherwise Value.
type Field struct {
	Key   string
	Value string
	List  []string
	Map   []Field
}

func (f Field) node() *yaml.Node {
	if f.Map != nil {
		return toNode(f.Map)
	}
	if f.List == nil {
		return scalar(f.Value)
	}
	list := &yaml.Node{Kind: yaml.Sequence}
	for _, item := range f.List {
		list.Items = append(list.Items, scalar(item))
	}
	return list
}

func toNode(fields []Field) *yaml.Node {
	mapping := &yaml.Node{Kind: yaml.Mapping}
	for _, f := range fields {
		mapping.Items = append(mapping.Items, scalar(f.Key), f.node())
	}
	return mapping
}

func scalar(value string) *yaml.Node { return &yaml.Node{Kind: yaml.Scalar, Value: value} }
