package mapper

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/document"
	"github.com/awsiamauthenticator/aws-iam-authenticator/kube"
)

// configuredOrder checks Config.Backends.
func (r *reader) configuredOrder() []string {
	order := []string{MountedFile}
	if len(r.cfg.Backends) > 0 {
		order = r.order(nil, r.cfg.Backends)
	}
	if r.Errors == 0 && r.cfg.DynamicFile != "" && !slices.Contains(order, DynamicFile) {
		r.Report(nil, document.Error, "dynamicfilepath is set but DynamicFile is not among the backends; add it to backendMode, or remove the path")
	}
	return order
}

// order checks a list of backends, and gives their names of today.
func (r *reader) order(at *yaml.Node, written []string) []string {
	var order []string
	for i, w := range written {
		name, err := document.Backend(w)
		switch {
		case err != nil:
			r.Report(at, document.Error, "%v", err)
			continue
		case slices.Contains(order, name):
			// The original objects only to one spelling twice, and not in the mode file.
			severity := document.Warning
			if at == nil && slices.Contains(written[:i], w) {
				severity = document.Error
			}
			r.Report(at, severity, "the backend %s is repeated; name it once", name)
			continue
		case name == DynamicFile && r.cfg.DynamicFile == "":
			r.Report(at, document.Error, "the backend DynamicFile has no file; set server.dynamicfilepath")
		case name != w:
			r.Report(at, document.Warning, "%s is an old name; write %s", w, name)
		}
		order = append(order, name)
	}
	return order
}

// modeFile reads the file at Config.BackendModeFile. If that is missing the
// order is the configured one, and if it is invalid the order is nil.
func (r *reader) modeFile(data []byte, err error, configured []string) []string {
	r.Name = r.cfg.BackendModeFile
	if errors.Is(err, fs.ErrNotExist) {
		return configured
	}
	before := r.Errors
	root, ok := r.file(data, err)
	if !ok {
		return nil
	}
	f := r.Fields(root, "backendMode", "LastUpdatedDateTime", "Version")
	r.timestamp(f[1])
	written := r.Words(f[0], document.Error, "backendMode")
	if len(written) == 0 {
		r.Report(root, document.Error, `no backend is named; write {"backendMode": "MountedFile DynamicFile"} or the like`)
	}
	if order := r.order(f[0], written); r.Errors == before {
		return order
	}
	return nil
}

// readMode gives the order that a state of the mode file asks for, or else logs
// why that cannot be followed.
func (m *Mapper) readMode(data []byte, err error) (*reader, []string) {
	r := &reader{cfg: &m.cfg}
	order := r.modeFile(data, err, m.order)
	if err == nil && (slices.Contains(order, EKSConfigMap) || slices.Contains(order, CRD)) {
		if _, err := kube.New(m.cfg.Kube); err != nil {
			r.Report(nil, document.Error, "%v", err)
			order = nil
		}
	}
	if r.log(); order == nil {
		m.cfg.Logger.Error("the edit is not in force, and the order of backends stays", "source", r.Name)
	}
	return r, order
}

// reorder applies a new state of the mode file.
func (m *Mapper) reorder(data []byte, err error) {
	r, order := m.readMode(data, err)
	if order == nil {
		return
	}
	if err := m.arrange(order); err != nil {
		m.cfg.Logger.Error("the edit is not in force, and the order of backends stays", "source", r.Name, "error", err)
		return
	}
	r.applied("dynamic_backend_mode")
}
