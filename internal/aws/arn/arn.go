// Package arn reads the Amazon Resource Names of IAM and STS principals.
package arn

import (
	"errors"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/partition"
)

// A Kind is the first part of a principal's resource.
type Kind string

// The kinds of principal.
const (
	Root          Kind = "root"
	User          Kind = "user"
	Role          Kind = "role"
	AssumedRole   Kind = "assumed-role"
	FederatedUser Kind = "federated-user"
)

// An ARN names a principal. String gives back the text that was parsed.
type ARN struct {
	Partition string
	Region    string // empty in every ARN that AWS issues
	Account   string
	Kind      Kind
	Path      string // what stands between the kind and the name, such as "ci/eu/"
	Name      string // of the user or role; empty for Root
	Session   string // of an AssumedRole
}

// ErrNoName is the error for a principal's ARN that stops before its name.
var ErrNoName = errors.New("the name at its end is missing")

// Parse checks the shape of a principal's ARN. It does not judge the account or
// the names, so that callers can tell a wrong kind of ARN from a placeholder.
// Its errors do not repeat s.
func Parse(s string) (ARN, error) {
	var field [5]string // arn, partition, service, region, account
	for i := range field {
		var ok bool
		field[i], s, ok = strings.Cut(s, ":")
		if !ok || field[0] != "arn" {
			return ARN{}, errors.New("not of the form arn:PARTITION:iam::ACCOUNT:role/NAME")
		}
	}
	if _, err := partition.ByID(field[1]); err != nil {
		return ARN{}, err
	}
	kind, rest, hasName := strings.Cut(s, "/")
	a := ARN{Partition: field[1], Region: field[3], Account: field[4], Kind: Kind(kind)}
	if service := a.service(); service == "" || service != field[2] || a.Kind == Root && hasName {
		return ARN{}, errors.New("not an IAM role, user or root, nor an STS assumed-role or federated-user")
	}
	if a.Kind == AssumedRole {
		i := strings.LastIndexByte(rest, '/')
		if i < 0 {
			return ARN{}, errors.New("an assumed-role ARN ends in ROLE/SESSION")
		}
		if i == len(rest)-1 {
			return ARN{}, ErrNoName
		}
		rest, a.Session = rest[:i], rest[i+1:]
	}
	i := strings.LastIndexByte(rest, '/') + 1
	a.Path, a.Name = rest[:i], rest[i:]
	if a.Name == "" && a.Kind != Root {
		return ARN{}, ErrNoName
	}
	return a, nil
}

func (a ARN) service() string {
	switch a.Kind {
	case Root, User, Role:
		return "iam"
	case AssumedRole, FederatedUser:
		return "sts"
	}
	return ""
}

func (a ARN) String() string {
	slash, sessionSlash := "/", ""
	switch a.Kind {
	case Root:
		slash = ""
	case AssumedRole:
		sessionSlash = "/"
	}
	return "arn:" + a.Partition + ":" + a.service() + ":" + a.Region + ":" + a.Account + ":" +
		string(a.Kind) + slash + a.Path + a.Name + sessionSlash + a.Session
}

// Canonical gives the role of an assumed-role session, and any other ARN as it is.
func (a ARN) Canonical() ARN {
	if a.Kind == AssumedRole {
		a.Kind, a.Session = Role, ""
	}
	return a
}

// AccountOf gives the account of any resource's ARN, or "" if it has none.
func AccountOf(s string) string {
	if field := strings.SplitN(s, ":", 6); len(field) == 6 && field[0] == "arn" && IsAccount(field[4]) {
		return field[4]
	}
	return ""
}

// IsAccount reports whether s is an AWS account ID: twelve digits.
func IsAccount(s string) bool {
	return len(s) == 12 && strings.Trim(s, "0123456789") == ""
}

// IsInstanceID reports whether s, such as the name of a node's role session, is
// an EC2 instance ID: i- and 8 or 17 letters or digits.
func IsInstanceID(s string) bool {
	rest, ok := strings.CutPrefix(s, "i-")
	return ok && (len(rest) == 8 || len(rest) == 17) && !strings.ContainsFunc(rest, func(c rune) bool {
		return (c < '0' || c > '9') && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z')
	})
}
