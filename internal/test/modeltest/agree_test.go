package modeltest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/cli"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/kubetest"
)

func TestMain(m *testing.M) {
	defer harness.Cleanup()
	m.Run()
}

// A generator draws from few names, so that rules often collide.
type generator struct {
	*rand.Rand
	rules int
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }
func (g *generator) account() string {
	return g.pick("111122223333", "111122223333", "111122223333", "012345670123")
}

func (g *generator) caller() caller {
	c := caller{account: g.account(), id: g.pick("ID1", "ID2")}
	if g.IntN(4) == 0 {
		c.arn = "arn:aws:iam::" + c.account + ":" + g.pick("user/Dev", "user/eu/Dev", "root")
		c.canonical = c.arn
		return c
	}
	c.role = g.pick("Dev", "Dev", "Devs", "AWSReservedSSO_Dev_0a1b", "AWSReservedSSO_Dev_Guest_0a1b")
	c.session = g.pick("alice", "bob@example.com")
	c.arn = "arn:aws:sts::" + c.account + ":assumed-role/" + c.role + "/" + c.session
	c.canonical = "arn:aws:iam::" + c.account + ":role/" + c.role
	return c
}

func (g *generator) arn() string {
	c := g.caller()
	arn := g.pick(c.arn, c.canonical, c.canonical, strings.Replace(c.canonical, "/", "/eu/", 1))
	return g.pick(arn, arn, strings.ToUpper(arn))
}

func (g *generator) rule() rule {
	g.rules++
	name := fmt.Sprint("rule", g.rules)
	return rule{
		UserID:   g.pick("", "", "", "ID1", "ID2"),
		Username: g.pick(name, name, name+":{{SessionName}}", reserved+name, "{{SessionNameRaw}}", ""),
		Groups:   []string{name + "{{Other}}", g.pick("", "{{SessionName}}", "{{AccountID}}")},
	}
}

func (g *generator) backend(name string) backend {
	b := backend{name: name}
	for range g.IntN(12) {
		r, kind := g.rule(), g.IntN(8)
		switch {
		case name == "CRD":
			r.ARN = g.arn()
		case kind == 0:
			r.SSO = &sso{g.pick("Dev", "dev_guest"), g.account()}
		case kind == 1:
			r.Like = "arn:aws:iam::" + g.account() + ":role/" + g.pick("dev*", "De?", "*_0a1b", "*guest*")
		case kind < 5:
			r.RoleARN = g.arn()
		default:
			r.UserARN = g.arn()
			b.MapUsers = append(b.MapUsers, r)
			continue
		}
		b.MapRoles = append(b.MapRoles, r)
	}
	if name != "CRD" && g.IntN(4) == 0 {
		b.Accounts = []string{g.account()}
	}
	return b
}

func text(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

// deploy puts each backend's rules in its source, and returns the config.
func deploy(t *testing.T, chain []backend) string {
	api := kubetest.New(t)
	config := fmt.Sprintf("clusterID: c\nserver.kubeconfig: %q\nserver.reservedPrefixConfig: {backendmode: DynamicFile, usernamePrefixReserveList: %q}\nserver.backendMode:", api.Kubeconfig(), reserved)
	for _, b := range chain {
		config += " " + b.name
	}
	for _, b := range chain {
		switch b.name {
		case "MountedFile":
			config += "\nserver: " + text(b)
		case "DynamicFile":
			path := filepath.Join(t.TempDir(), "rules.json")
			if err := os.WriteFile(path, []byte(text(b)), 0o600); err != nil {
				t.Fatal(err)
			}
			config += "\nserver.dynamicfilepath: " + text(path)
		case "EKSConfigMap":
			api.PutAWSAuth(map[string]string{"mapRoles": text(b.MapRoles), "mapUsers": text(b.MapUsers), "mapAccounts": text(b.Accounts)})
		case "CRD":
			for i, r := range b.MapRoles {
				api.Put(kubetest.Mappings, fmt.Sprintf(`{"metadata": {"name": "m%d", "creationTimestamp": "2026-01-01T00:00:%02dZ"}, "spec": %s}`, 99-i, i, text(r)))
			}
		}
	}
	return config
}

func TestExplainWebhookAndModelAgree(t *testing.T) {
	aws := awstest.Start(t)
	home := aws.Setenv(t)
	granted, total := 0, 0
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g := &generator{Rand: rand.New(rand.NewPCG(seed, 1))}
			var chain []backend
			for _, i := range g.Perm(4)[:1+g.IntN(4)] {
				chain = append(chain, g.backend([]string{"MountedFile", "EKSConfigMap", "CRD", "DynamicFile"}[i]))
			}
			const gate = "--feature-gates=SSORoleMatch=true"
			server := harness.Serve(t, harness.ServerOptions{Config: deploy(t, chain), Args: []string{gate}, Env: aws.Env(home)})
			harness.Eventually(t, func() error {
				if code, body, err := server.Get(server.HealthURL + "/readyz"); code != 200 {
					return fmt.Errorf("%s %v", body, err)
				}
				return nil
			})
			for range 20 {
				c := g.caller()
				keys := aws.AddKeys(awstest.Keys{AccessKeyID: "AKIAMODEL", SecretAccessKey: "s", ARN: c.arn, UserID: strings.TrimSuffix(c.id+":"+c.session, ":")})
				review, err := server.Review(awstest.Login{Keys: keys, ClusterID: "c"}.Token())
				if err != nil {
					t.Fatal(err)
				}
				var out bytes.Buffer
				var explained struct {
					Username string
					Groups   []string
				}
				code := cli.Main(t.Context(), []string{"explain", "-ojson", "-c", server.ConfigFile, gate, "--user-id", c.id, c.arn}, nil, &out, io.Discard)
				if err := json.Unmarshal(out.Bytes(), &explained); err != nil {
					t.Fatal(err)
				}
				answer := func(username string, groups []string) string {
					return strings.Join(append([]string{cmp.Or(username, refused)}, groups...), " ")
				}
				want, webhook, explain := model(chain, c), answer(review.User.Username, review.User.Groups), answer(explained.Username, explained.Groups)
				if webhook != want || explain != want || (code == 0) != (want != refused) || review.Authenticated != (want != refused) {
					t.Errorf("%+v: the model says %q, the webhook %q, explain %q (exit %d), with %s", c, want, webhook, explain, code, text(chain))
				}
				if total++; want != refused {
					granted++
				}
			}
		})
	}
	if granted < total/4 || granted > total*3/4 {
		t.Errorf("%d of %d logins are granted, which tests too little of one outcome", granted, total)
	}
}
