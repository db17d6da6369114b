package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/awsiamauthenticator/aws-iam-authenticator/ec2"
	"github.com/awsiamauthenticator/aws-iam-authenticator/mapper"
)

// errEC2 marks the errors of a lookup that are EC2's fault and not the caller's.
var errEC2 = errors.New("EC2 is failing")

// reviewKey is the context key under which a review passes through the mapper to privateDNSName.
type reviewKey struct{}

// decide returns the user that the rules give to v's identity. Any error refuses the login.
func (s *Server) decide(ctx context.Context, v *review) (mapper.User, error) {
	return s.mapper.Map(context.WithValue(ctx, reviewKey{}, v), mapper.Identity{
		ARN:         v.identity.ARN,
		UserID:      v.identity.UserID,
		SessionName: v.identity.SessionName,
		AccessKeyID: v.identity.AccessKeyID,
	})
}

// privateDNSName is called by the mapper for a rule with {{EC2PrivateDNSName}}.
func (s *Server) privateDNSName(ctx context.Context, instanceID string) (string, error) {
	v := ctx.Value(reviewKey{}).(*review)
	var name string
	err := s.awaitLookup(ctx, v, "EC2", func(ctx context.Context) (err error) {
		name, err = s.ec2.PrivateDNSName(ctx, instanceID)
		if err != nil && !errors.Is(err, ec2.ErrNotFound) {
			return fmt.Errorf("%w: %w", errEC2, err)
		}
		return err
	})
	return name, err
}
