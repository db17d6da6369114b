package mapper

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/filewatch"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/safefile"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/document"
)

// openConfigFile loads MountedFile at start-up, when an error in a rule is
// fatal if that backend is in the chain.
func (b *backend) openConfigFile(inChain bool) error {
	path := b.cfg.ConfigFile
	text, err := b.cfg.configText()
	if err != nil {
		return err
	}
	r := b.reader(path)
	started, ok := r.configFile(text)
	if !ok || inChain && r.Errors > 0 {
		return r.err()
	}
	if b.apply(r); path == "" {
		return nil
	}
	file := filewatch.Known(path, text)
	b.follow = func(ctx context.Context) {
		file.Follow(ctx, func(data []byte, err error) {
			if errors.Is(err, fs.ErrNotExist) {
				b.cfg.Logger.Warn("the config file is gone, and its rules stay", "source", path)
				return
			}
			r := b.reader(path)
			if !r.readable(data, err) {
				b.reject(r)
			} else if settings, ok := r.configFile(data); !ok {
				b.reject(r)
			} else {
				b.apply(r)
				if keys := changedKeys(started, settings); len(keys) > 0 {
					b.cfg.Logger.Warn("changed settings need a restart; only rules are reloaded", "source", path, "keys", keys)
				}
			}
		})
	}
	return nil
}

func (c *Config) configText() ([]byte, error) {
	if c.ConfigText != nil || c.ConfigFile == "" {
		return c.ConfigText, nil
	}
	text, err := safefile.Read(c.ConfigFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read the config file: %w", err)
	}
	return text, nil
}

// configFile reads the rules of a config file, and returns its other settings
// in a form that can be compared.
func (r *reader) configFile(data []byte) (others map[string]string, ok bool) {
	settings, ok := r.Settings(data)
	if ok && r.cfg.ConfigText != nil {
		r.Document = document.Document{Name: r.Name} // the caller has reported the keys' problems
	}
	for _, l := range lists {
		r.list(l, settings["server."+l.name])
		delete(settings, "server."+l.name)
	}
	for i, p := range r.Problems {
		if ok && p.Severity == document.Error {
			r.Problems[i].Message += " (no server starts with this error)"
		}
	}
	others = map[string]string{}
	for key, n := range settings {
		others[key] = string(flatten(nil, n))
	}
	return others, ok
}

func flatten(text []byte, n *yaml.Node) []byte {
	text = strconv.AppendQuote(text, n.Value)
	for _, item := range n.Items {
		text = flatten(text, item)
	}
	return text
}

func changedKeys(before, after map[string]string) []string {
	all := maps.Clone(before)
	maps.Copy(all, after)
	maps.DeleteFunc(all, func(key, _ string) bool { return before[key] == after[key] })
	return slices.Sorted(maps.Keys(all))
}

func (b *backend) openDynamicFile() {
	load := func(data []byte, err error) *reader {
		r := b.reader(b.cfg.DynamicFile)
		if r.dynamicFile(data, err) {
			b.apply(r)
		} else {
			b.reject(r)
			r.updated = time.Time{}
		}
		return r
	}
	file, data, err := filewatch.Open(b.cfg.DynamicFile)
	load(data, err)
	b.follow = func(ctx context.Context) {
		file.Follow(ctx, func(data []byte, err error) { load(data, err).applied("dynamic_file") })
	}
}

// dynamicFile reads a state of DynamicFile's source, and reports whether it parses.
func (r *reader) dynamicFile(data []byte, err error) bool {
	if errors.Is(err, fs.ErrNotExist) {
		return true
	}
	root, ok := r.file(data, err)
	if !ok {
		return false
	}
	if root.Get("kind").Text() == "ConfigMap" {
		r.differs(root, notJSON)
		return r.manifestData(root)
	}
	f := r.Fields(root, "mapRoles", "mapUsers", "mapAccounts", "LastUpdatedDateTime", "Version")
	r.timestamp(f[3])
	for i, l := range lists {
		if f[i].Text() != "" {
			ok = r.listText(l, f[i].Value, f[i].ParseText) && ok
		} else {
			r.list(l, f[i])
		}
	}
	if why := refusedWhole(data, r.cfg.DynamicFileUserIDStrict); why != "" && ok {
		r.differs(root, "%s", why)
		r.different = len(r.rules)
	}
	return ok
}

// file parses the result of reading a watched file.
func (r *reader) file(data []byte, err error) (*yaml.Node, bool) {
	if !r.readable(data, err) {
		return nil, false
	}
	return r.Mapping(data)
}

// readable takes a blank file for one that is being written, or whose disk is full.
func (r *reader) readable(data []byte, err error) bool {
	if err != nil {
		r.Report(nil, document.Error, "%v", err)
		return false
	}
	if len(bytes.Trim(data, " \t\r\n\ufeff")) == 0 {
		r.Report(nil, document.Error, "the file is empty, as if half written; write {} if you mean that")
		return false
	}
	return true
}

// timestamp reads LastUpdatedDateTime.
func (r *reader) timestamp(n *yaml.Node) {
	if seconds, err := strconv.ParseInt(n.Text(), 10, 64); err == nil {
		r.updated = time.Unix(seconds, 0)
	} else if n.Text() != "" {
		r.Report(n, document.Warning, "LastUpdatedDateTime is ignored; write it in Unix seconds")
	}
}

// applied reports how long the file took to come into force.
func (r *reader) applied(kind string) {
	if r.cfg.OnApply != nil && !r.updated.IsZero() {
		r.cfg.OnApply(kind, max(0, time.Since(r.updated)))
	}
}
