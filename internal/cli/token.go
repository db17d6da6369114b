package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/token"
)

var tokenCommand = command{
	name:    "token",
	summary: "Make a token for kubectl from your AWS credentials",
	example: "token -i my-cluster\n" +
		"token -i my-cluster --profile dev --role arn:aws:iam::111122223333:role/KubernetesAdmin --cache",
	setup: func(a *app, f *flags) action {
		profile := a.tokenFlags(f, "print the token alone, not an ExecCredential")
		return func(ctx context.Context) error {
			err := a.printToken(ctx, *profile)
			if err != nil {
				return fmt.Errorf("could not get token: %w", err)
			}
			return nil
		}
	},
}

// tokenFlags declares the flags that token and whoami share, and returns the
// one that has no config key.
func (a *app) tokenFlags(f *flags, tokenOnlyUsage string) (profile *string) {
	c := a.config
	profile = new(string)
	f.String(profile, "profile", "", "use the AWS profile `NAME`, even if the environment holds credentials")
	f.String(&c.Region, "region", "", "use STS in this `REGION`")
	f.String(&c.Role, "role", "r", "first assume the IAM role with this `ARN`")
	f.String(&c.ExternalID, "external-id", "e", "send this external `ID` when assuming the role")
	f.String(&c.SessionName, "session-name", "s", "give the role's session this `NAME`")
	f.Bool(&c.ForwardSessionName, "forward-session-name", "", "give the role's session your current session name")
	f.Bool(&c.Cache, "cache", "", "keep temporary credentials on disk until shortly before they expire")
	f.Bool(&c.TokenOnly, "token-only", "", tokenOnlyUsage)
	return profile
}

func (a *app) printToken(ctx context.Context, profile string) error {
	if err := a.needClusterID(); err != nil {
		return err
	}
	c := a.config
	t, err := token.Generate(ctx, token.Options{
		ClusterID:          c.ClusterID,
		Profile:            profile,
		Region:             c.Region,
		RoleARN:            c.Role,
		ExternalID:         c.ExternalID,
		SessionName:        c.SessionName,
		ForwardSessionName: c.ForwardSessionName,
		Cache:              c.Cache,
		MFACode:            a.mfaPrompt(),
		Logger:             a.log,
	})
	if err != nil {
		return err
	}
	if c.TokenOnly {
		_, err = fmt.Fprintln(a.stdout, t.Value)
		return err
	}
	credential, err := t.ExecCredential(readExecInfo().APIVersion)
	if err != nil {
		return err
	}
	_, err = a.stdout.Write(credential)
	return err
}

// execInfo is what kubectl tells a plugin. It is zero if we were run otherwise.
type execInfo struct {
	APIVersion string
	Spec       struct{ Interactive *bool }
}

func readExecInfo() (info execInfo) {
	value := os.Getenv("KUBERNETES_EXEC_INFO")
	if value == "" {
		return execInfo{}
	}
	err := json.Unmarshal([]byte(value), &info)
	if err != nil {
		return execInfo{}
	}
	return info
}

// mfaPrompt returns a function that asks for one code at each call.
func (a *app) mfaPrompt() func(serial string) (string, error) {
	lines := bufio.NewScanner(a.stdin)
	return func(serial string) (string, error) {
		const advice = "run kubectl in a terminal with `interactiveMode: IfAvailable` in the kubeconfig; " +
			"or add --cache there, and run the same `" + program + " token` command once yourself"
		if interactive := readExecInfo().Spec.Interactive; interactive != nil && !*interactive {
			return "", fmt.Errorf("it needs an MFA code from %s, but the caller is not interactive; %s",
				printable(serial), advice)
		}
		// The last line is the original's, for scripts that wait for it.
		fmt.Fprintf(a.stderr, "MFA device: %s\nAssume Role MFA token code: ", printable(serial))
		if !lines.Scan() {
			fmt.Fprintln(a.stderr)
			return "", errors.New("no MFA code came on standard input; " + advice)
		}
		// Apps show the code in two groups. Anything else may be a password
		// or a manifest meant for kubectl, and is not sent.
		code := strings.Join(strings.Fields(lines.Text()), "")
		if len(code) != 6 || strings.Trim(code, "0123456789") != "" {
			return "", errors.New("an MFA code is six digits; try again")
		}
		return code, nil
	}
}
