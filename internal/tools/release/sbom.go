package main

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"
)

// A module is a Go module at one version.
type module struct{ path, version string }

// materials is what went into an archive.
type materials struct {
	main      string // our own module's path
	goVersion string // such as go1.26.8, which is also the version of the standard library
	modules   []module
	settings  []string // of the build, as KEY=VALUE; none for the source archive
}

// binaryMaterials reads the build information that Go has put into a binary.
func binaryMaterials(binary []byte) (materials, error) {
	info, err := buildinfo.Read(bytes.NewReader(binary))
	if err != nil {
		return materials{}, err
	}
	m := materials{main: info.Main.Path, goVersion: info.GoVersion}
	for _, dep := range info.Deps {
		if dep.Replace != nil {
			return materials{}, fmt.Errorf("the module %s is replaced, so its version says nothing", dep.Path)
		}
		m.modules = append(m.modules, module{path: dep.Path, version: dep.Version})
	}
	for _, setting := range info.Settings {
		m.settings = append(m.settings, setting.Key+"="+setting.Value)
	}
	return m, nil
}

// sourceMaterials describes the source archive, given the materials of any binary
// that was built from it. It lists every vendored module, since a binary links
// only those that its platform needs.
func sourceMaterials(source []file, built materials) materials {
	m := materials{main: built.main, goVersion: built.goVersion}
	for _, f := range source {
		if f.name != "vendor/modules.txt" {
			continue
		}
		for line := range strings.Lines(string(f.data)) {
			fields := strings.Fields(line)
			if len(fields) == 3 && fields[0] == "#" {
				m.modules = append(m.modules, module{path: fields[1], version: fields[2]})
			}
		}
	}
	return m
}

// The parts of SPDX 2.3 that we write.
type (
	spdxDocument struct {
		Version       string             `json:"spdxVersion"`
		DataLicense   string             `json:"dataLicense"`
		ID            string             `json:"SPDXID"`
		Name          string             `json:"name"`
		Namespace     string             `json:"documentNamespace"`
		Creation      spdxCreation       `json:"creationInfo"`
		Packages      []spdxPackage      `json:"packages"`
		Relationships []spdxRelationship `json:"relationships"`
	}
	spdxCreation struct {
		Created  string   `json:"created"`
		Creators []string `json:"creators"`
	}
	spdxPackage struct {
		ID               string          `json:"SPDXID"`
		Name             string          `json:"name"`
		Version          string          `json:"versionInfo"`
		FileName         string          `json:"packageFileName,omitempty"`
		DownloadLocation string          `json:"downloadLocation"`
		FilesAnalyzed    bool            `json:"filesAnalyzed"`
		Checksums        []spdxChecksum  `json:"checksums,omitempty"`
		Comment          string          `json:"comment,omitempty"`
		References       []spdxReference `json:"externalRefs"`
	}
	spdxChecksum struct {
		Algorithm string `json:"algorithm"`
		Value     string `json:"checksumValue"`
	}
	spdxReference struct {
		Category string `json:"referenceCategory"`
		Type     string `json:"referenceType"`
		Locator  string `json:"referenceLocator"`
	}
	spdxRelationship struct {
		From string `json:"spdxElementId"`
		Type string `json:"relationshipType"`
		To   string `json:"relatedSpdxElement"`
	}
)

// billOfMaterials returns the SPDX document for an archive. To be reproducible,
// it is dated by the commit, and its unique name holds the archive's checksum
// where other tools put a random number.
func (r release) billOfMaterials(archive file, m materials, committed time.Time) (file, error) {
	const documentID = "SPDXRef-DOCUMENT"
	sum := fmt.Sprintf("%x", sha256.Sum256(archive.data))

	product := goPackage("SPDXRef-Package-main", module{path: m.main, version: r.version})
	product.FileName = archive.name
	product.Checksums = []spdxChecksum{{Algorithm: "SHA256", Value: sum}}
	product.Comment = strings.Join(append([]string{"commit=" + r.commit}, m.settings...), "\n")

	dependencies := []spdxPackage{standardLibrary(m.goVersion)}
	for i, dependency := range m.modules {
		dependencies = append(dependencies, goPackage(fmt.Sprint("SPDXRef-Package-module-", i+1), dependency))
	}
	relationships := []spdxRelationship{{From: documentID, Type: "DESCRIBES", To: product.ID}}
	for _, p := range dependencies {
		relationships = append(relationships, spdxRelationship{From: product.ID, Type: "DEPENDS_ON", To: p.ID})
	}

	text, err := json.MarshalIndent(spdxDocument{
		Version:     "SPDX-2.3",
		DataLicense: "CC0-1.0", // the only one that SPDX allows; it covers the document, not the program
		ID:          documentID,
		Name:        archive.name,
		Namespace:   "https://" + m.main + "/spdx/" + archive.name + "-" + sum,
		Creation: spdxCreation{
			Created:  committed.UTC().Format(time.RFC3339),
			Creators: []string{"Tool: " + program + "-release-" + r.version},
		},
		Packages:      append([]spdxPackage{product}, dependencies...),
		Relationships: relationships,
	}, "", "  ")
	return file{name: archive.name + ".spdx.json", data: append(text, '\n')}, err
}

func goPackage(id string, m module) spdxPackage {
	purl := "pkg:golang/" + m.path + "@" + url.QueryEscape(m.version)
	return spdxPackage{
		ID:               id,
		Name:             m.path,
		Version:          m.version,
		DownloadLocation: "NOASSERTION",
		References:       []spdxReference{{Category: "PACKAGE-MANAGER", Type: "purl", Locator: purl}},
	}
}

// standardLibrary names the library as vulnerability scanners look it up.
func standardLibrary(goVersion string) spdxPackage {
	number := strings.TrimPrefix(goVersion, "go")
	p := goPackage("SPDXRef-Package-stdlib", module{path: "stdlib", version: number})
	p.Version = goVersion
	cpe := "cpe:2.3:a:golang:go:" + number + ":-:*:*:*:*:*:*"
	p.References = append(p.References, spdxReference{Category: "SECURITY", Type: "cpe23Type", Locator: cpe})
	return p
}
