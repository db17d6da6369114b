package kubeconfig

import (
	"encoding/base64"
	"fmt"
	"log/slog"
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

	// Log, if not nil, is warned of effects on what the user did not name.
	Log *slog.Logger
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
		editors[i].Exact = true
	}
	for _, kind := range []Kind{ClusterKind, UserKind, ContextKind} {
		old := merged.entry(kind, a.Name)
		if old.Node != nil && old.Kind != yaml.Mapping {
			return fmt.Errorf("%s is not a mapping of settings, and would be lost; mend or remove it", old.where)
		}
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
	if a.Log != nil {
		a.warnOfSideEffects(merged)
	}
	return nil
}

// warnOfSideEffects takes the entries as they were before the change.
func (a Access) warnOfSideEffects(old *Config) {
	formerUser := old.entry(ContextKind, a.Name).Get("user").Text()
	if formerUser != "" && formerUser != a.Name {
		a.Log.Warn("the context had another user, whose entry stays", "context", a.Name, "user", formerUser)
	}
	cluster := old.entry(ClusterKind, a.Name)
	insecure, _ := boolAt(cluster.Node, "insecure-skip-tls-verify") // kubectl reports a value that is neither
	if insecure && len(a.CA) == 0 {
		a.Log.Warn("the cluster keeps insecure-skip-tls-verify, so whoever answers gets your token; "+
			"give --certificate-authority", "cluster", a.Name)
	}
	formerServer, _ := ServerURL(cluster.Get("server").Text()) // "" if there was none
	if formerServer == "" || formerServer == a.Server {
		return
	}
	for _, name := range old.contextsOf(a.Name) {
		if name != a.Name {
			a.Log.Warn("another context shares the cluster, and now sends its credentials to the new server",
				"context", name, "formerServer", formerServer)
		}
	}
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
	command := stanza.Get("command").Text()
	name := ProgramName(command)
	switch {
	case !isSet(stanza), name == a.Program, name == ProgramName(a.Command):
		return ""
	case command == "":
		return "an exec stanza without a command"
	}
	return fmt.Sprintf("an exec stanza that runs %.60q", name)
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
