package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/awsiamauthenticator/aws-iam-authenticator/ec2"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/policy"
)

// errEC2 marks the errors of a lookup that are EC2's fault and not the caller's.
var errEC2 = errors.New("EC2 is failing")

// A refusal is a decision of the rules that is no grant.
type refusal struct{ policy.Decision }

func (r *refusal) Error() string { return r.Why() }

// decide asks the rules about v's identity, and fetches each fact that they
// need. It returns a grant, or else an error, which refuses the login.
func (s *Server) decide(ctx context.Context, v *review) (policy.Decision, error) {
	caller, err := policy.ParseCaller(policy.Identity{
		ARN:         v.identity.ARN,
		UserID:      v.identity.UserID,
		SessionName: v.identity.SessionName,
		AccessKeyID: v.identity.AccessKeyID,
	})
	if err != nil {
		return policy.Decision{}, err
	}
	// Decide never asks for a fact that it has, so this ends.
	var facts policy.Facts
	for err == nil {
		switch decision := s.sources.Decide(ctx, caller, facts); decision.Verdict {
		case policy.Granted:
			return decision, nil
		case policy.NeedsInstance:
			facts.Instance, err = s.instance(ctx, v)
			if err != nil {
				err = fmt.Errorf("cannot fill the templates of the rule at %s: %w", decision.Rule.Origin, err)
			}
		case policy.NeedsGroups:
			err = errors.New("the user's IAM groups are not known")
		default:
			err = &refusal{Decision: decision}
		}
	}
	return policy.Decision{}, err
}

// instance asks EC2 about the instance whose ID is the caller's session name.
func (s *Server) instance(ctx context.Context, v *review) (*policy.Instance, error) {
	var name string
	err := s.awaitLookup(ctx, v, "EC2", func(ctx context.Context) (err error) {
		name, err = s.ec2.PrivateDNSName(ctx, v.identity.SessionName)
		if err != nil && !errors.Is(err, ec2.ErrNotFound) {
			return fmt.Errorf("%w: %w", errEC2, err)
		}
		return err
	})
	return &policy.Instance{PrivateDNSName: name}, err
}
