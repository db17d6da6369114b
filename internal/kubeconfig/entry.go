package kubeconfig

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/ascii"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/safefile"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
)

// An entry is the body of a named cluster, user or context.
type entry struct {
	*yaml.Node        // nil if the body is absent
	path       string // of its file
	dir        string // what relative paths start from
	where      string // file, line and name, for errors
}

// A Source is a value that a kubeconfig gives inline, by path, or not at all.
type Source struct {
	Data []byte
	Path string // beats Data
}

// IsSet reports whether the value is given.
func (s Source) IsSet() bool { return s.Path != "" || len(s.Data) > 0 }

// Read returns the value as it is now, or nil if it is not given.
func (s Source) Read() ([]byte, error) {
	if s.Path == "" {
		return s.Data, nil
	}
	data, err := safefile.ReadText(s.Path)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, fmt.Errorf("%s is empty", s.Path)
	}
	return data, nil
}

// source reads a setting given as a path under key, or in base64 under key-data.
func (e entry) source(key string) (Source, error) {
	encoded := strings.Join(strings.Fields(e.Get(key+"-data").Text()), "")
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return Source{}, fmt.Errorf("%s-data: %w", key, err)
	}
	path := e.resolve(e.Get(key).Text())
	if len(data) == 0 {
		return Source{Path: path}, nil
	}
	if path != "" {
		return Source{}, fmt.Errorf("both %s and %[1]s-data are set; remove one", key)
	}
	return Source{Data: data}, nil
}

func (e entry) resolve(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(e.dir, path)
}

// isSet reports whether a value of a kubeconfig is there and is not empty.
func isSet(n *yaml.Node) bool {
	return n != nil && (n.Text() != "" || len(n.Items) > 0)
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
	switch ascii.Lower(parent.Get(key).Text()) {
	case "true", "yes", "on": // kubectl reads YAML 1.1
		return true, nil
	case "false", "no", "off", "":
		return false, nil
	}
	return false, fmt.Errorf("%s must be true or false", key)
}
