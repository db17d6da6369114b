package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/authedit"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/config"
	"github.com/awsiamauthenticator/aws-iam-authenticator/kube"
)

// editAttempts is enough for dozens of edits at once to get their turn.
const editAttempts = 50

// editCommand makes add role, add user, remove role or remove user.
func editCommand(verb, noun string) command {
	cmd := command{
		name:    verb + " " + noun,
		summary: "Remove an IAM " + noun + " from the aws-auth ConfigMap",
		example: fmt.Sprintf("%s %s --%[2]sarn arn:aws:iam::111122223333:%[2]s/Dev", verb, noun),
	}
	plan := authedit.Remove
	if verb == "add" {
		plan, cmd.summary = authedit.Add, "Add an IAM "+noun+" to the aws-auth ConfigMap"
		cmd.example += " --username dev --groups developers"
	}
	cmd.setup = func(a *app, f *flags) action {
		e := &editor{app: a, plan: plan, prompt: true}
		var sso []string
		if noun == "role" {
			f.String(&e.rule.RoleARN, "rolearn", "", "the role's `ARN`")
			f.List(&sso, "sso", "", "a permission set in place of an ARN, as `PAIRS`: permissionSetName=NAME,accountID=ID[,partition=ID]")
		} else {
			f.String(&e.rule.UserARN, "userarn", "", "the user's `ARN`")
		}
		if verb == "add" {
			f.String(&e.rule.Username, "username", "", "the `NAME` that it gets in Kubernetes")
			f.List(&e.rule.Groups, "groups", "", "the `GROUPS` that it gets")
		}
		f.Bool(&e.prompt, "prompt", "", "ask before changing anything")
		f.Bool(&e.dryRun, "dry-run", "", "show the change and stop")
		cluster := kube.Config{DefaultKubeconfig: true}
		f.String(&cluster.Kubeconfig, "kubeconfig", "", "use this kubeconfig `FILE` in place of KUBECONFIG or ~/.kube/config")
		f.String(&cluster.Context, "kubeconfig-context", "", "use the context with this `NAME` in place of the current one")
		f.String(&cluster.Master, "master-url", "", "the API server's `URL`, in place of the kubeconfig's")
		return func(ctx context.Context) (err error) {
			if err := e.checkFlags(verb, noun, sso); err != nil {
				return usageError(cmd.name, err)
			}
			cluster.Logger = a.log
			if e.client, err = kube.New(cluster); err != nil {
				return err
			}
			return e.run(ctx)
		}
	}
	return cmd
}

type editor struct {
	*app
	client         *kube.Client
	plan           func(data map[string]string, r authedit.Rule) (authedit.Edit, error)
	rule           authedit.Rule
	prompt, dryRun bool
}

func (e *editor) checkFlags(verb, noun string, sso []string) error {
	r := &e.rule
	fields := map[string]*string{"permissionsetname": &r.PermissionSetName, "accountid": &r.AccountID, "partition": &r.Partition}
	for _, pair := range sso {
		key, value, _ := strings.Cut(pair, "=")
		field := fields[strings.ToLower(key)]
		if field == nil {
			return fmt.Errorf("--sso takes permissionSetName, accountID and partition, not %q", key)
		}
		*field = value
	}
	switch hasARN := cmp.Or(r.RoleARN, r.UserARN) != ""; {
	case noun == "user" && !hasARN:
		return errors.New("give --userarn")
	case hasARN == (len(sso) > 0):
		return errors.New("give either --rolearn or --sso")
	case !hasARN && (r.PermissionSetName == "" || r.AccountID == ""):
		return errors.New("--sso needs both permissionSetName and accountID")
	case verb == "add" && r.Username == "":
		return errors.New("give --username")
	case !utf8.ValidString(r.String() + " " + r.Username + " " + strings.Join(r.Groups, " ")):
		return errors.New("a value is not UTF-8; check the terminal's encoding")
	}
	if verb == "add" && len(sso) > 0 && !e.config.Gates.On(config.SSORoleMatch) {
		fmt.Fprintln(e.stderr, "note: a server heeds sso rules only with --feature-gates SSORoleMatch=true")
	}
	return nil
}

// run plans the edit afresh after each conflict, so that it loses nobody else's.
func (e *editor) run(ctx context.Context) error {
	resource := kube.Resource{Path: "/api/v1/namespaces/kube-system/configmaps", Name: "aws-auth"}
	for attempt := range editAttempts {
		var configMap struct{ Data map[string]string }
		object, err := e.client.Get(ctx, resource)
		write := e.client.Patch
		if hasCode(err, http.StatusNotFound) {
			write, err = e.client.Create, nil
		} else if err == nil {
			err = json.Unmarshal(object.JSON, &configMap)
		}
		if err != nil {
			return fmt.Errorf("cannot read aws-auth: %w", err)
		}
		edit, err := e.plan(configMap.Data, e.rule)
		if err != nil {
			return err
		}
		if attempt == 0 {
			if ok, err := e.confirm(edit); !ok {
				return err
			}
		}
		body, err := edit.Patch(object.ResourceVersion)
		if err == nil {
			_, err = write(ctx, resource, body)
		}
		if err == nil {
			_, err := fmt.Fprintln(e.stdout, "aws-auth is updated")
			return err
		} else if !hasCode(err, http.StatusConflict) {
			return fmt.Errorf("cannot write aws-auth: %w", err)
		}
		time.Sleep(rand.N(time.Duration(min(attempt+1, 10)) * 30 * time.Millisecond))
	}
	return errors.New("aws-auth keeps changing, so this edit was not made; try again")
}

func hasCode(err error, code int) bool {
	status, ok := errors.AsType[*kube.StatusError](err)
	return ok && status.Code == code
}

// confirm shows the edit, and reports whether to make it.
func (e *editor) confirm(edit authedit.Edit) (bool, error) {
	for _, line := range edit.Diff {
		fmt.Fprintln(e.stdout, line[:1]+printable(line[1:]))
	}
	for _, warning := range edit.Warnings {
		fmt.Fprintln(e.stderr, "warning:", printable(warning))
	}
	if !e.dryRun && !e.prompt {
		return true, nil
	}
	if !e.dryRun {
		fmt.Fprintf(e.stderr, "Change aws-auth at %s? [y/N] ", e.client.Server())
		answer, err := bufio.NewReader(e.stdin).ReadString('\n')
		if answer = strings.ToLower(strings.TrimSpace(answer)); answer == "y" || answer == "yes" {
			return true, nil
		} else if answer == "" && err != nil {
			return false, errors.New("\nno answer came, so nothing was changed; in a script, give --prompt=false")
		}
	}
	fmt.Fprintln(e.stdout, "nothing was changed")
	return false, nil
}
