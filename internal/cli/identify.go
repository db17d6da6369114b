package cli

import (
	"context"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/token"
)

// verifierConfig says which tokens the server accepts.
func (a *app) verifierConfig() token.VerifierConfig {
	s := &a.config.Server
	return token.VerifierConfig{
		ClusterID:          a.config.ClusterID,
		Partition:          s.Partition,
		Region:             s.Region,
		AdditionalSTSHosts: s.AdditionalSTSHosts,
		Logger:             a.log,
	}
}

// identify checks the value of a --token flag as the server would.
func (a *app) identify(ctx context.Context, bearer string) (token.Identity, error) {
	if err := a.needClusterID(); err != nil {
		return token.Identity{}, err
	}
	if bearer == "-" {
		stdin, err := a.readFile("-")
		if err != nil {
			return token.Identity{}, err
		}
		bearer = strings.TrimSpace(string(stdin.Data))
	}
	verifier, err := token.NewVerifier(a.verifierConfig())
	if err != nil {
		return token.Identity{}, err
	}
	return verifier.Verify(ctx, bearer)
}
