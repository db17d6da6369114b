package awstest

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strings"
	"time"
)

// Secret is part of every secret that this package makes: secret keys, session
// tokens and SSO and sign-in tokens. No escaping changes it, so a test can
// search any output for it.
const Secret = "AWSTESTSECRET"

// Keys are credentials, and the identity that STS reports for them.
type Keys struct {
	AccessKeyID, SecretAccessKey, SessionToken string
	// Expires is zero for permanent keys.
	Expires              time.Time
	ARN, UserID, Account string
}

// Env returns the keys as environment variables.
func (k Keys) Env() []string {
	env := []string{"AWS_ACCESS_KEY_ID=" + k.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + k.SecretAccessKey}
	if k.SessionToken != "" {
		env = append(env, "AWS_SESSION_TOKEN="+k.SessionToken)
	}
	return env
}

// AddKeys makes AWS accept exactly these keys, in place of any with their ID.
// An empty Account or UserID is derived from the ARN.
func (a *AWS) AddKeys(k Keys) Keys {
	if k.Account == "" {
		k.Account = parseARN(k.ARN).account
	}
	if k.UserID == "" {
		k.UserID = userID(k.ARN)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.keys[k.AccessKeyID] = k
	return k
}

// Revoke makes AWS forget an access key.
func (a *AWS) Revoke(accessKeyID string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.keys, accessKeyID)
}

// Lookup returns the keys with that ID, including those that services issued.
func (a *AWS) Lookup(accessKeyID string) (Keys, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	k, ok := a.keys[accessKeyID]
	return k, ok
}

// User returns new permanent keys for the ARN of a user, a root or a federated
// user. It panics if that is no ARN.
func (a *AWS) User(arn string) Keys {
	return a.AddKeys(Keys{AccessKeyID: "AKIA" + rand.Text()[:16], SecretAccessKey: newSecret(), ARN: arn})
}

// Session returns new keys for a session of a role, good for ttl from now. The
// role need not have been added. It panics if roleARN is no ARN.
func (a *AWS) Session(roleARN, name string, ttl time.Duration) Keys {
	return a.session(roleARN, name, time.Now().Add(ttl))
}

func (a *AWS) session(roleARN, name string, expires time.Time) Keys {
	p := parseARN(roleARN)
	role, _ := a.role(roleARN)
	arn := fmt.Sprintf("arn:%s:sts::%s:assumed-role/%s/%s", p.partition, p.account, p.name(), name)
	return a.temporary(arn, cmp.Or(role.ID, roleID(roleARN))+":"+name, expires)
}

func (a *AWS) temporary(arn, userID string, expires time.Time) Keys {
	return a.AddKeys(Keys{
		AccessKeyID: "ASIA" + rand.Text()[:16], SecretAccessKey: newSecret(), SessionToken: newSecret() + "==",
		Expires: expires.UTC().Truncate(time.Second), ARN: arn, UserID: userID,
	})
}

// newSecret includes the characters of real secrets that need escaping.
func newSecret() string { return Secret + "/+" + rand.Text()[:25] }

// A Role is an IAM role and the conditions for assuming it.
type Role struct {
	// ARN may have a path, which callers of AssumeRole must then give.
	ARN string
	// ID is the principal ID. Empty means one derived from the ARN.
	ID string
	// Trust lists who may assume the role: users, roles, or an account's root
	// for all in it. Nil trusts everyone in the partition.
	Trust []string
	// ExternalID, if set, must be sent.
	ExternalID string
	// MFASerial, if set, must be sent with MFACode.
	MFASerial, MFACode string
	// WebToken is the token that AssumeRoleWithWebIdentity accepts. Empty means none.
	WebToken string
	// MaxDuration is the longest session. Zero means an hour.
	MaxDuration time.Duration
}

// AddRole creates or replaces a role, and returns it with its ID.
func (a *AWS) AddRole(r Role) Role {
	r.ID = cmp.Or(r.ID, roleID(r.ARN))
	r.MaxDuration = cmp.Or(r.MaxDuration, time.Hour)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.roles[parseARN(r.ARN).principal()] = r
	return r
}

func (a *AWS) role(arn string) (Role, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	r, ok := a.roles[parseARN(arn).principal()]
	return r, ok
}

func (r Role) trusts(caller Keys) bool {
	who := parseARN(caller.ARN)
	for _, arn := range r.Trust {
		if p := parseARN(arn); p.principal() == who.principal() || p.resource == "root" && p.account == who.account {
			return true
		}
	}
	return r.Trust == nil && parseARN(r.ARN).partition == who.partition
}

type parsedARN struct{ partition, account, resource string }

func parseARN(arn string) parsedARN {
	f := strings.SplitN(arn, ":", 6)
	if len(f) != 6 {
		panic(fmt.Sprintf("awstest: %q is not an ARN", arn))
	}
	return parsedARN{partition: f[1], account: f[4], resource: f[5]}
}

func (p parsedARN) name() string { return p.resource[strings.LastIndex(p.resource, "/")+1:] }

// principal is the same for a role, with or without its path, and its sessions.
func (p parsedARN) principal() string {
	resource := p.resource
	switch kind, rest, _ := strings.Cut(resource, "/"); kind {
	case "role":
		resource = "role/" + p.name()
	case "assumed-role":
		name, _, _ := strings.Cut(rest, "/")
		resource = "role/" + name
	}
	return "arn:" + p.partition + ":iam::" + p.account + ":" + resource
}

func roleID(arn string) string { return stableID("AROA", parseARN(arn).principal()) }

func userID(arn string) string {
	p := parseARN(arn)
	switch kind, _, _ := strings.Cut(p.resource, "/"); kind {
	case "root":
		return p.account
	case "federated-user":
		return p.account + ":" + p.name()
	case "assumed-role":
		return roleID(arn) + ":" + p.name()
	}
	return stableID("AIDA", arn)
}

func stableID(prefix, arn string) string {
	sum := sha256.Sum256([]byte(arn))
	return prefix + base32.StdEncoding.EncodeToString(sum[:])[:17]
}
