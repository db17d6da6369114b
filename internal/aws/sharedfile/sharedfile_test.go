package sharedfile

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func parseBoth(config, credentials string) *Files {
	f := newFiles()
	f.addConfig("config", config)
	f.addCredentials("credentials", credentials)
	return f
}

func TestProfiles(t *testing.T) {
	type values = map[string]string
	for _, c := range []struct {
		name, config, credentials, profile string
		want                               values // nil if there is no such profile
	}{
		{
			name:   "separators",
			config: "[profile p]\nA=1\nb : x=y\nc = u:v",
			want:   values{"a": "1", "b": "x=y", "c": "u:v"},
		},
		{
			name:   "comments",
			config: "#x\n[profile p] ;[y]\n;a=0\na = 1 #c\nb = 2\t;c\nc = x#y;z\nd = \"u #v\"\ne = #f",
			want:   values{"a": "1", "b": "2", "c": "x#y;z", "d": `"u`, "e": ""},
		},
		{
			name:   "quotes",
			config: "[profile p]\na = \"1\"\nb = '2'\nc = \"\nd = \"3'",
			want:   values{"a": "1", "b": "2", "c": `"`, "d": `"3'`},
		},
		{
			name:   "repeats merge",
			config: "[profile p]\na=1\nb=1\n[profile q]\n[profile p]\na=2\na=3",
			want:   values{"a": "3", "b": "1"},
		},
		{
			name:    "prefixed default replaces",
			config:  "[profile default]\na=1\n[default]\na=2\nb=2",
			profile: "default",
			want:    values{"a": "1"},
		},
		{name: "spaces in a header", config: "  [ profile \t a b ]\nk=v", profile: "a b", want: values{"k": "v"}},
		{name: "quoted name", config: "[profile \"a b\"]\nk=v", profile: "a b", want: values{"k": "v"}},
		{
			name:    "quoted name, as the SDK spells it",
			config:  "[profile \"a b\"]\nk=v",
			profile: `"a b"`,
			want:    values{"k": "v"},
		},
		{
			name:   "a plain name beats a quoted one",
			config: "[profile 'p']\nk=1\n[profile p]\nk=2",
			want:   values{"k": "2"},
		},
		{name: "marks in a name", config: "[profile a#b[1]]\nk=v", profile: "a#b[1]", want: values{"k": "v"}},
		{name: "names keep their case", config: "[profile P]\nk=v"},
		{name: "DEFAULT is not inherited", credentials: "[DEFAULT]\na=1\n[p]\nb=2", want: values{"b": "2"}},
		{name: "bare name in config", config: "[p]\nk=v"},
		{name: "prefix in credentials", credentials: "[profile p]\nk=v"},
		{name: "junk", config: "a=0\n[profile p]\njunk\n=x\nk=v", want: values{"k": "v"}},
		{
			name:   "a broken header ends the section",
			config: "[profile p]\nk=mine\n[profile q\nk=theirs",
			want:   values{"k": "mine"},
		},
		{name: "byte-order marks", credentials: "\uFEFF[p]\na=1\n\uFEFF[q]\na=2", want: values{"a": "1"}},
		{name: "line ends", credentials: "[p]\r\na=1\rb=2\r\n", want: values{"a": "1", "b": "2"}},
		{name: "indented key", config: "[profile p]\na=1\n  b=2 #c", want: values{"a": "1", "b": "2"}},
		{name: "all indented", config: "[profile p]\n  a=\n  b=2", want: values{"a": "", "b": "2"}},
		{
			name:   "nested keys",
			config: "[profile p]\nsts =\n  url = u #c\n  k = v\nb = 2",
			want:   values{"sts": "", "sts.url": "u #c", "sts.k": "v", "b": "2"},
		},
		{
			name:   "continuation",
			config: "[profile p]\na = one\n  two #c\n\n\tthree\nb =\n  four",
			want:   values{"a": "one\ntwo #c\nthree", "b": "four"},
		},
		{
			name:        "credentials override",
			config:      "[profile p]\nregion=1\nrole_arn=1\nendpoint_url=1",
			credentials: "[p]\nregion=2\nendpoint_url=2\nservices=2",
			want:        values{"region": "2", "role_arn": "1", "endpoint_url": "1"},
		},
		{
			name:        "a pair comes from one file",
			config:      "[profile p]\naws_access_key_id=1\naws_secret_access_key=1",
			credentials: "[p]\naws_access_key_id=2",
			want:        values{"aws_access_key_id": "2"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.profile == "" {
				c.profile = "p"
			}
			section := parseBoth(c.config, c.credentials).Profiles[c.profile]
			got := values{}
			for key := range section {
				got[key] = section.Get(key)
			}
			if !maps.Equal(got, c.want) || (section == nil) != (c.want == nil) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestQuotedNameHasItsOwnOverrides(t *testing.T) {
	f := parseBoth("[profile 'p']\nk=config", "[p]\nk=credentials")
	plain, quoted := f.Profiles["p"].Get("k"), f.Profiles["'p'"].Get("k")
	if plain != "credentials" || quoted != "config" {
		t.Errorf("got %q and %q", plain, quoted)
	}
}

func TestNotesQuoteNoSecret(t *testing.T) {
	notes := strings.Join(parseBoth("SECRET\n[dev]\n[default]\nSECRET\n", "[SECRET\n[profile x]").Notes, "\n")
	for _, place := range []string{"config:1:", "config:2:", "config:4:", "credentials:1:", "credentials:2:"} {
		if !strings.Contains(notes, place) || strings.Contains(notes, "SECRET") {
			t.Fatalf("want %s and no secret in:\n%s", place, notes)
		}
	}
}

func TestLoadPassesOverWhatItCannotOpen(t *testing.T) {
	dir := t.TempDir()
	f, err := Load(dir, filepath.Join(dir, "missing"))
	if err != nil || len(f.Profiles) != 0 || len(f.Notes) != 1 || len(f.Unreadable) != 1 {
		t.Errorf("got %+v, %v", f, err)
	}
}

func sample(t testing.TB, name string) string {
	data, err := os.ReadFile(filepath.Join("..", "..", "..", "testdata", "aws", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// However a file was saved, it must say the same.
func FuzzParse(f *testing.F) {
	f.Add(sample(f, "config"), sample(f, "credentials"))
	f.Add("[profile \"a\"]\nk=\"\n x\n[services s]\nsts=\n endpoint_url=u", "[a]]#\n=\n\t:")
	f.Fuzz(func(t *testing.T, config, credentials string) {
		got := parseBoth(config, credentials)
		for _, section := range got.Profiles {
			for key := range section {
				if value := section.Get(key); strings.Contains(key+value, "\r") || strings.Contains(key, "\n") {
					t.Errorf("a line end in %q = %q", key, value)
				}
			}
		}
		if strings.ContainsAny(config+credentials, "\r\uFEFF") {
			return
		}
		windows := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text+"\n", "\n", " \r\n") }
		if again := parseBoth(windows(config), windows(credentials)); !reflect.DeepEqual(got, again) {
			t.Errorf("got %q, and from Windows %q", got, again)
		}
	})
}
