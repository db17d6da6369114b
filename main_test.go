package main

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/awsiamauthenticator/aws-iam-authenticator"

// mayImport lists every package that ships, and those of ours that it may
// import directly. Any of them may also import the leaves.
var mayImport = map[string]string{
	"":            "cli",
	"cli":         "config server token mapper kube ec2 awsauth state credentials awsapi document",
	"config":      "document",
	"awsauth":     "mapper yamledit document",
	"server":      "token mapper ec2 metrics",
	"mapper":      "kube filewatch document",
	"token":       "credentials awsapi sigv4",
	"ec2":         "credentials awsapi",
	"credentials": "awsapi awsfile sigv4",
	"awsapi":      "sigv4",
	"kube":        "", "state": "", "document": "", "yamledit": "", "awsfile": "", "filewatch": "", "metrics": "",
	"sigv4": "", "arn": "", "partition": "", "yaml": "", "safefile": "", "buildinfo": "",
}

var leaves = strings.Fields("arn partition yaml safefile buildinfo")

// Each of these would add much to the binary's size, or has no place in it.
var unwanted = strings.Fields("regexp text/template html/template net/http/pprof net/http/httptest testing runtime/cgo")

func TestImports(t *testing.T) {
	short := strings.NewReplacer(module+"/internal/", "", module+"/", "", module, "").Replace
	for _, goos := range []string{"linux", "darwin", "windows"} {
		list := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}};{{.Standard}};{{join .Imports " "}}`, ".")
		list.Env = append(os.Environ(), "GOOS="+goos, "CGO_ENABLED=0")
		out, err := list.Output()
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(out)) {
			field := strings.Split(line, ";")
			path, standard := field[0], field[1] == "true"
			allowed, ours := mayImport[short(path)]
			switch {
			case slices.Contains(unwanted, path), !standard && !ours && !strings.HasPrefix(path, "golang.org/x/sys/"):
				t.Errorf("the %s binary links %s", goos, path)
			case !standard:
				for dep := range strings.FieldsSeq(field[2]) {
					if strings.HasPrefix(dep, module) && !slices.Contains(append(strings.Fields(allowed), leaves...), short(dep)) {
						t.Errorf("%s may not import %s", path, dep)
					}
				}
			}
		}
	}
}

func TestOnlyModuleIsXSys(t *testing.T) {
	text, err := os.ReadFile("go.mod")
	if err != nil {
		t.Fatal(err)
	}
	// The module, the version of Go, and one requirement.
	if words := strings.Fields(string(text)); len(words) != 7 || words[4] != "require" || words[5] != "golang.org/x/sys" {
		t.Errorf("go.mod may require golang.org/x/sys and nothing else:\n%s", text)
	}
}
