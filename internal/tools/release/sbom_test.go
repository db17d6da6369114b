package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"
)

func TestMaterialsComeFromTheBinary(t *testing.T) {
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	self, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	m, err := binaryMaterials(self)
	if err != nil || m.goVersion != runtime.Version() || !slices.Contains(m.settings, "GOOS="+runtime.GOOS) {
		t.Errorf("got %+v, %v", m, err)
	}
	if _, err := binaryMaterials([]byte("#!/bin/sh\n")); err == nil {
		t.Error("a script passes for a Go binary")
	}
}

func TestBillOfMaterials(t *testing.T) {
	vendored := "# golang.org/x/sys v0.1.0\n## explicit; go 1.26\ngolang.org/x/sys/unix\n"
	source := []file{
		{name: "README.md", data: []byte("# not a-module\n")},
		{name: "vendor/modules.txt", data: []byte(vendored)},
	}
	m := sourceMaterials(source, materials{main: "example.com/tool", goVersion: "go1.26.1"})
	archive := file{name: "tool.tar.gz", data: []byte("packed")}
	committed := time.Date(2030, 1, 2, 9, 0, 0, 0, time.FixedZone("", 3600))
	bill, err := release{version: "1.0.0+a", commit: "abc"}.billOfMaterials(archive, m, committed)
	if err != nil {
		t.Fatal(err)
	}
	var document spdxDocument
	if err := json.Unmarshal(bill.data, &document); err != nil {
		t.Fatal(err)
	}
	if bill.name != "tool.tar.gz.spdx.json" || document.Creation.Created != "2030-01-02T08:00:00Z" {
		t.Errorf("%s is dated %s", bill.name, document.Creation.Created)
	}
	if got := document.Packages[0].Checksums[0].Value; got != fmt.Sprintf("%x", sha256.Sum256(archive.data)) {
		t.Errorf("the archive's checksum is given as %s", got)
	}
	var purls []string
	for i, p := range document.Packages {
		purls = append(purls, p.References[0].Locator)
		if document.Relationships[i].To != p.ID {
			t.Errorf("nothing leads to %s", p.Name)
		}
	}
	want := []string{
		"pkg:golang/example.com/tool@1.0.0%2Ba",
		"pkg:golang/stdlib@1.26.1",
		"pkg:golang/golang.org/x/sys@v0.1.0",
	}
	if !slices.Equal(purls, want) {
		t.Errorf("got %q, want %q", purls, want)
	}
}
