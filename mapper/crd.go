package mapper

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/arn"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/document"
	"github.com/awsiamauthenticator/aws-iam-authenticator/kube"
)

var identityMappings = kube.Resource{Path: "/apis/iamauthenticator.k8s.aws/v1alpha1/iamidentitymappings"}

// statusRetry is the pause after a failure to write a status. No login depends
// on one, and a server may well lack the right.
const statusRetry = time.Minute

// A resource is an IAMIdentityMapping from the API server.
type resource struct {
	kube.Object `json:"-"`
	Metadata    struct{ DeletionTimestamp string }
	Spec        json.RawMessage
	Status      struct{ CanonicalARN string }
}

// decodeResources puts the oldest first.
func decodeResources(objects []kube.Object) []resource {
	resources := make([]resource, len(objects))
	for i, o := range objects {
		resources[i].Object = o
		// Only a status of the wrong type can fail, and that leaves the spec read.
		_ = json.Unmarshal(o.JSON, &resources[i])
	}
	// A finalizer must not hold up a revocation.
	resources = slices.DeleteFunc(resources, func(res resource) bool { return res.Metadata.DeletionTimestamp != "" })
	slices.SortStableFunc(resources, func(a, b resource) int { return a.Created.Compare(b.Created) })
	return resources
}

// canonicalARN is what the status should say, or "" if the spec is invalid.
func (res resource) canonicalARN() string {
	var spec struct{ ARN string }
	if json.Unmarshal(res.Spec, &spec) == nil {
		if a, err := arn.Parse(lower(spec.ARN)); err == nil {
			return a.Canonical().String()
		}
	}
	return ""
}

func (r *reader) resources(resources []resource) {
	for _, res := range resources {
		r.Name = "iamidentitymapping/" + res.Name
		spec, ok := r.First(yaml.Parse(res.Spec))
		if !ok {
			continue
		}
		r.counted(func() { r.spec(&yaml.Node{}, withoutLines(spec)) })
		// Not counted: it is so for a moment after every edit.
		if status := res.Status.CanonicalARN; status != "" && status != res.canonicalARN() {
			r.differs(nil, "spec.arn decides; the original goes by status.canonicalARN, which is %q, unless it can rewrite that", status)
		}
	}
}

// withoutLines makes the object's name the whole origin: no user sees its JSON.
func withoutLines(n *yaml.Node) *yaml.Node {
	if n != nil {
		n.Line = 0
		for _, item := range n.Items {
			withoutLines(item)
		}
	}
	return n
}

// spec reads the spec of the IAMIdentityMapping at the given place.
func (r *reader) spec(at, spec *yaml.Node) {
	if arns := occurrences(spec, "arn"); arns > 1 {
		r.Report(at, document.Error, "this object has %d ARNs and is skipped; make one object for each", arns)
		return
	}
	for key := range spec.Pairs() {
		if key.Value != lower(key.Value) {
			r.Report(key, document.Warning, "the API server drops or refuses the key %q; write it in lower case", key.Value)
		}
	}
	f := r.Fields(spec, "arn", "userid", "username", "groups")
	if f[3].Text() != "" {
		r.Report(f[3], document.Error, "the API server takes only a list as groups; put the value in brackets")
	}
	r.entry(entry{at, "arn", f[0], f[1], f[2], f[3], nil, nil})
}

func (b *backend) followResources(ctx context.Context, client *kube.Client) {
	latest := make(chan []resource, 1)
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { b.writeStatuses(ctx, client, latest) })

	var current []resource
	client.Watch(ctx, identityMappings, func(objects []kube.Object) {
		resources := decodeResources(objects)
		// Our own writes to status come back here, and change no rule.
		if b.table.Load() == nil || !slices.EqualFunc(resources, current, func(a, b resource) bool { return a.Name == b.Name && bytes.Equal(a.Spec, b.Spec) }) {
			r := b.reader("")
			r.resources(resources)
			b.apply(r)
		}
		current = resources
		select {
		case <-latest:
		default:
		}
		latest <- resources
	}, b.watchFailed)
}

// writeStatuses keeps status.canonicalARN right, for kubectl and for any
// original that runs beside us. All servers write the same value, and only
// where it differs, so they do not fight.
func (b *backend) writeStatuses(ctx context.Context, client *kube.Client, latest <-chan []resource) {
	var resources []resource
	var retry <-chan time.Time
	for warned := false; ; {
		select {
		case <-ctx.Done():
			return
		case resources = <-latest:
			if retry != nil {
				continue
			}
		case <-retry:
			retry = nil
		}
		if err := patchStatuses(ctx, client, resources); err != nil && ctx.Err() == nil {
			if !warned {
				b.cfg.Logger.Warn("cannot write status.canonicalARN, which logins do not need", "backend", b.name, "error", err)
			}
			warned, retry = true, time.After(statusRetry)
		}
	}
}

func patchStatuses(ctx context.Context, client *kube.Client, resources []resource) error {
	for _, res := range resources {
		want := res.canonicalARN()
		if want == res.Status.CanonicalARN {
			continue
		}
		patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%s},"status":{"canonicalARN":%s}}`, yaml.QuoteJSON(res.ResourceVersion), yaml.QuoteJSON(want))
		_, err := client.PatchStatus(ctx, kube.Resource{Path: identityMappings.Path, Name: res.Name}, patch)
		if status, ok := errors.AsType[*kube.StatusError](err); ok && status.Code == http.StatusConflict {
			return nil // the object has changed, so a newer snapshot is on its way
		} else if err != nil && !(ok && status.Code == http.StatusNotFound) {
			return err
		}
	}
	return nil
}
