package config

import (
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/document"
)

func read(text string) (*Config, []document.Problem) {
	c := Default()
	problems := c.Read("config.yaml", []byte(text))
	c.Path, c.Text, c.lines = "", nil, nil
	return c, problems
}

func TestEveryKey(t *testing.T) {
	data, err := os.ReadFile("../../testdata/config.yaml")
	if err != nil {
		t.Fatal(err)
	}
	settings, _ := new(document.Document).Settings(document.WholeFile(data))
	for _, key := range document.ConfigKeys {
		if settings[key] == nil {
			t.Errorf("the example lacks %s", key)
		}
	}
	want := &Config{
		ClusterID: "prod.example.com", LogVerbosity: "debug", LogFormat: "text", Gates: Gates{SSORoleMatch: true},
		Role: "arn:aws:iam::111122223333:role/Admin", ExternalID: "shared-secret", SessionName: "alice",
		ForwardSessionName: true, Region: "eu-west-1", TokenOnly: true, Cache: true,
		Server: Server{
			Address: "127.0.0.2", Port: 21400, Hostname: "auth.example.com", HealthAddress: "127.0.0.2:21401",
			StateDir: "/var/lib/auth", GenerateKubeconfig: "/var/lib/auth/webhook.yaml", KubeconfigPregenerated: true,
			Partition: "aws", Region: "eu-central-1", MetricsAddress: "127.0.0.2:21402",
			AdmissionWebhook:   "aws-iam-authenticator",
			AdditionalSTSHosts: []string{"vpce-0abc-def.sts.eu-central-1.vpce.amazonaws.com"},
			ScrubbedAccounts:   []string{"444455556666", "012345670123"},
			BackendMode:        []string{"MountedFile", "DynamicFile"},
			Kubeconfig:         "/etc/kubernetes/auth.conf", Master: "https://127.0.0.1:6443",
			ReservedPrefixes:      map[string][]string{"DynamicFile": {"system:", "eks:"}},
			ReservedGroupPrefixes: map[string][]string{"DynamicFile": {"system:"}},
			DynamicFilePath:       "/etc/auth/rules.json", DynamicFileUserIDStrict: true,
			DynamicBackendModePath: "/etc/auth/mode.json",
			EC2RoleARN:             "arn:aws:iam::111122223333:role/Describe",
			SourceARN:              "arn:aws:eks:eu-central-1:111122223333:cluster/prod",
			EC2QPS:                 20, EC2Burst: 10,
			Accounts: []Account{{
				ID: "444455556666", RoleARN: "arn:aws:iam::444455556666:role/Lookup", ExternalID: "prod",
				Regions: []string{"us-west-2", "eu-west-1"},
			}},
			VerifyNodes: true,
		},
	}
	text := string(data)
	for name, text := range map[string]string{
		"clean":            text,
		"from Notepad":     "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"no final newline": strings.TrimSpace(text),
		"between markers":  "---\n" + text + "...\n---\n",
	} {
		got, problems := read(text)
		got.Server.Accounts[0].Line = 0
		isMigration := func(p document.Problem) bool { return p.Severity == document.Migration }
		problems = slices.DeleteFunc(problems, isMigration)
		if len(problems) > 0 || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, problems)
		}
	}
}

func TestSpellings(t *testing.T) {
	want, _ := read("clusterID: \"012\"\ncache: true\nserver:\n  port: 1234\n  backendMode: [CRD, File]\n")
	for _, text := range []string{
		`{"clusterid": "012", "CACHE": "1", "Server": {"PORT": "1234", "backendmode": "CRD,File"}}`,
		"clusterID: 012\ncache: true\nserver: {port: 1.2345e3, backendMode: [CRD, File], reservedPrefixConfig: {}}\n",
		"clusterID: 012\ncache: T\nserver.port: 1234.0\nserver.backendMode: CRD File\nserver:\n",
		"clusterID: 012\ncache: true\nregion: ~\n" +
			"server:\n  port: 1234\n  address:\n  hostname: ''\n  mapRoles:\n  backendMode: CRD, File\n",
	} {
		got, problems := read(text)
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v", text, got)
		}
		for _, p := range problems {
			if p.Severity != document.Migration {
				t.Errorf("%q: %v", text, p)
			}
		}
	}
}

func TestEnvironmentBeatsFile(t *testing.T) {
	c, _ := read("clusterID: file\ndefaultRole: file\nlog-verbosity: file\n")
	if c.Role != "file" {
		t.Errorf("defaultRole gives the role %q", c.Role)
	}
	t.Setenv("KUBERNETES_AWS_AUTHENTICATOR_CLUSTER_ID", "env")
	t.Setenv("DEFAULT_ROLE", "env")
	t.Setenv("AWS_IAM_AUTHENTICATOR_LOG_VERBOSITY", "")
	if c.ReadEnv(); c.ClusterID != "env" || c.Role != "env" || c.LogVerbosity != "file" {
		t.Errorf("got %+v", c)
	}
}

func TestGates(t *testing.T) {
	for list, want := range map[string]bool{
		"": false, "SSORoleMatch=true": true, "AllAlpha=true": true, "AllBeta=true": false,
		"SSORoleMatch=false,AllAlpha=true": false, "IAMIdentityMappingCRD=1, SSORoleMatch = t,": true,
	} {
		g := Gates{}
		if err := g.Set(list); err != nil || g.On(SSORoleMatch) != want {
			t.Errorf("%q: got %v, %v", list, g, err)
		}
	}
	for _, list := range []string{"SSORoleMatch", "SSORoleMatch=yes", "Other=true"} {
		if (Gates{}).Set(list) == nil {
			t.Errorf("%q is accepted", list)
		}
	}
}

func TestSettingsDoNotKeepTheFile(t *testing.T) {
	const padding = 8 << 20
	data, err := os.ReadFile("../../testdata/config.yaml")
	if err != nil {
		t.Fatal(err)
	}
	c, _ := read(string(data) + "#" + strings.Repeat(" ", padding))
	runtime.GC()
	var memory runtime.MemStats
	if runtime.ReadMemStats(&memory); c.ClusterID == "" || memory.HeapAlloc >= padding {
		t.Errorf("%d bytes are in use for the cluster %q", memory.HeapAlloc, c.ClusterID)
	}
}

// FuzzRead checks that each problem has a line of the file, and that no byte-order mark changes a setting.
func FuzzRead(f *testing.F) {
	data, err := os.ReadFile("../../testdata/config.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(data))
	f.Add("server:\n  verifyNodes: true\n  admissionWebhook: a\n  accounts:\n  - {id: 1, regions: [a, b]}\n")
	f.Fuzz(func(t *testing.T, text string) {
		got, problems := read(text)
		lines := 1 + strings.Count(text, "\n") + strings.Count(text, "\r")
		for _, p := range problems {
			if p.Message == "" || p.Line < 0 || p.Line > lines {
				t.Errorf("%+v is no problem of a file with %d lines", p, lines)
			}
		}
		if !utf8.ValidString(text) || strings.HasPrefix(text, "\ufeff") {
			return
		}
		if marked, _ := read("\ufeff" + text); !reflect.DeepEqual(got, marked) {
			t.Errorf("got %+v, and with a byte-order mark %+v", got, marked)
		}
	})
}
