package kubeconfig

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/edit"
)

// An Access is a cluster, a user with an exec stanza and a context, which all
// have one name.
type Access struct {
	Name string

	Server        string
	CA            []byte // PEM
	TLSServerName string
	// ReplaceTLS removes a CA or TLS name that is not given from an existing
	// cluster. Without it, they stay.
	ReplaceTLS bool

	Program     string // the plugin's usual name, by which an older stanza of it is known
	Command     string
	Args        []string
	InstallHint string
}

// Text returns a kubeconfig with these three entries alone.
func (a Access) Text() ([]byte, error) {
	files := []*file{{}}
	err := a.apply(files, 0)
	return files[0].edited, err
}

// A file is one of the kubeconfigs that kubectl merges.
type file struct {
	path   string // as the user gave it
	data   []byte // empty if it does not exist
	edited []byte
}

// apply sets edited in each file. As with kubectl config, an entry changes in
// the file that defines it; new ones and current-context go to files[main].
func (a Access) apply(files []*file, main int) error {
	merged := &Config{}
	editors := make([]*edit.File, len(files))
	for i, f := range files {
		err := merged.Merge(f.path, f.data)
		if err != nil {
			return err
		}
		editors[i] = edit.Open(f.data)
	}
	user := merged.entry(UserKind, a.Name)
	if held := a.otherCredentials(user); held != "" {
		return fmt.Errorf("%s holds other credentials (%s), which would be lost; choose another name with --alias",
			user.where, held)
	}
	editorOf := func(kind Kind) *edit.File {
		path := merged.FileOf(kind, a.Name)
		if path == "" {
			return editors[main]
		}
		return editors[slices.IndexFunc(files, func(f *file) bool { return f.path == path })]
	}

	setIfAbsent(editors[main], edit.Field{Key: "apiVersion", Value: "v1"})
	setIfAbsent(editors[main], edit.Field{Key: "kind", Value: "Config"})
	a.putCluster(editorOf(ClusterKind))
	a.put(editorOf(UserKind), UserKind, a.userFields())
	a.put(editorOf(ContextKind), ContextKind, a.contextFields())
	editors[main].Set(nil, edit.Field{Key: "current-context", Value: a.Name})

	for i, f := range files {
		var err error
		f.edited, err = editors[i].Bytes()
		if err != nil {
			return fmt.Errorf("%s: %w", f.path, err)
		}
	}
	return nil
}

// otherCredentials names what a user holds besides a stanza for our plugin, or
// returns "" if it holds nothing else.
func (a Access) otherCredentials(user entry) string {
	keys := []string{
		"token", "tokenFile", "client-certificate", "client-certificate-data", "client-key", "client-key-data",
		"username", "password", "auth-provider",
	}
	for _, key := range keys {
		if isSet(user.Get(key)) {
			return key
		}
	}
	stanza := user.Get("exec")
	command := ProgramName(stanza.Get("command").Text())
	if isSet(stanza) && command != a.Program && command != ProgramName(a.Command) {
		return fmt.Sprintf("an exec stanza that runs %.60q", command)
	}
	return ""
}

// ProgramName returns a command without its directory and Windows's extension.
func ProgramName(command string) string { return strings.TrimSuffix(filepath.Base(command), ".exe") }

func (a Access) putCluster(f *edit.File) {
	fields := []edit.Field{{Key: "server", Value: a.Server}}
	var outdated []string
	if len(a.CA) > 0 {
		encoded := base64.StdEncoding.EncodeToString(a.CA)
		fields = append(fields, edit.Field{Key: "certificate-authority-data", Value: encoded})
		// kubectl refuses either of these beside the data.
		outdated = append(outdated, "certificate-authority", "insecure-skip-tls-verify")
	} else if a.ReplaceTLS {
		outdated = append(outdated, "certificate-authority", "certificate-authority-data")
	}
	if a.TLSServerName != "" {
		fields = append(fields, edit.Field{Key: "tls-server-name", Value: a.TLSServerName})
	} else if a.ReplaceTLS {
		outdated = append(outdated, "tls-server-name")
	}
	a.put(f, ClusterKind, fields)

	item := findEntry(f, ClusterKind, a.Name)
	_, body := f.Find(item, string(ClusterKind))
	if item == nil || body == nil {
		return // put has failed, and f holds the error
	}
	for _, key := range outdated {
		f.Delete(body, key)
	}
}

func (a Access) userFields() []edit.Field {
	stanza := []edit.Field{
		{Key: "apiVersion", Value: ExecV1},
		{Key: "command", Value: a.Command},
		{Key: "args", List: a.Args},
		{Key: "interactiveMode", Value: "IfAvailable"}, // so that it can ask for an MFA code
		{Key: "installHint", Value: a.InstallHint},
	}
	return []edit.Field{{Key: "exec", Map: stanza}}
}

func (a Access) contextFields() []edit.Field {
	return []edit.Field{{Key: "cluster", Value: a.Name}, {Key: "user", Value: a.Name}}
}

// put adds an entry, or sets these fields in it and keeps its others.
func (a Access) put(f *edit.File, kind Kind, fields []edit.Field) {
	body := edit.Field{Key: string(kind), Map: fields}
	item := findEntry(f, kind, a.Name)
	if item == nil {
		f.Add(nil, kind.listKey(), []edit.Field{{Key: "name", Value: a.Name}, body})
	} else {
		f.Merge(item, body)
	}
}

// findEntry returns the path of the entry with that name, or nil.
func findEntry(f *edit.File, kind Kind, name string) edit.Path {
	list, path := f.Find(nil, kind.listKey())
	i := slices.IndexFunc(list.Items, func(item *yaml.Node) bool { return item.Get("name").Text() == name })
	if list.Kind != yaml.Sequence || i < 0 {
		return nil
	}
	return path.Item(i)
}

func setIfAbsent(f *edit.File, field edit.Field) {
	value, _ := f.Find(nil, field.Key)
	if value.Kind == yaml.Null {
		f.Set(nil, field)
	}
}
