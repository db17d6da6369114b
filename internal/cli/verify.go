package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/token"
)

var verifyCommand = command{
	name:    "verify",
	summary: "Ask STS who signed a token, as the server would",
	example: "verify -i my-cluster -t k8s-aws-v1.aHR0cHM6...\n" +
		"token -i my-cluster --token-only | " + program + " verify -i my-cluster -t - -o json",
	setup: func(a *app, f *flags) action {
		var bearer, output string
		f.String(&bearer, "token", "t", "the `TOKEN` to check; - reads it from stdin")
		f.String(&output, "output", "o", "print as `text|json`")
		f.String(&a.config.Server.Partition, "partition", "", "the AWS partition's `ID`")
		return func(ctx context.Context) error {
			bearer = strings.TrimSpace(bearer)
			if bearer == "" {
				return errors.New("token not specified; give --token, or --token - and the token on stdin")
			}
			id, err := a.identify(ctx, bearer)
			if errors.Is(err, token.ErrNoPrefix) {
				err = fmt.Errorf("%w; give the token alone, as token --token-only prints it", err)
			}
			if err != nil {
				return fmt.Errorf("could not verify token: %w", err)
			}
			// Scripts read both forms, so they are the original's to the byte.
			if output == "json" {
				enc := json.NewEncoder(a.stdout)
				enc.SetIndent("", "    ")
				return enc.Encode(id)
			}
			_, err = fmt.Fprintf(a.stdout, "%+v\n", &id)
			return err
		}
	},
}
