package arn

import "testing"

var valid = map[string]string{ // to the canonical form
	"arn:aws:iam::111122223333:root":                            "arn:aws:iam::111122223333:root",
	"arn:aws:iam::111122223333:user/eu/Alice":                   "arn:aws:iam::111122223333:user/eu/Alice",
	"arn:aws-cn:iam::111122223333:role/ci/eu/builder":           "arn:aws-cn:iam::111122223333:role/ci/eu/builder",
	"arn:aws:iam::111122223333:user/a:b/c":                      "arn:aws:iam::111122223333:user/a:b/c",
	"arn:aws-us-gov:sts::111122223333:assumed-role/Admin/a@b.c": "arn:aws-us-gov:iam::111122223333:role/Admin",
	"arn:aws:sts::111122223333:federated-user/Bob":              "arn:aws:sts::111122223333:federated-user/Bob",
	"arn:aws:iam::<ACCOUNT>:role/*":                             "arn:aws:iam::<ACCOUNT>:role/*",
}

func TestCanonical(t *testing.T) {
	for s, want := range valid {
		a, err := Parse(s)
		if got := a.Canonical().String(); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", s, got, err, want)
		}
	}
}

func TestRefused(t *testing.T) {
	for _, s := range []string{
		"", "Admin", "arn:aws:iam::111122223333", " arn:aws:iam::111122223333:root", "arn:azure:iam::111122223333:root",
		"arn:aws:s3:::bucket", "arn:aws:iam::111122223333:group/g", "arn:aws:::111122223333:group/g",
		"arn:aws:iam::111122223333:instance-profile/node", "arn:aws:sts::111122223333:role/r",
		"arn:aws:iam::111122223333:assumed-role/r/s", "arn:aws:sts::111122223333:assumed-role/r",
		"arn:aws:sts::111122223333:assumed-role/r/", "arn:aws:sts::111122223333:assumed-role//s",
		"arn:aws:iam::111122223333:role", "arn:aws:iam::111122223333:role/ci/", "arn:aws:iam::111122223333:root/x",
	} {
		if a, err := Parse(s); err == nil {
			t.Errorf("%q parses as %#v", s, a)
		}
	}
}

func TestIsAccount(t *testing.T) {
	for s, want := range map[string]bool{"012345670123": true, "12345670123": false, "01234x670123": false, "": false} {
		if IsAccount(s) != want {
			t.Errorf("IsAccount(%q) = %v", s, !want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for s := range valid {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		a, err := Parse(s)
		if err != nil {
			return
		}
		if a.String() != s {
			t.Errorf("%q prints as %q", s, a)
		}
		if again, err := Parse(a.Canonical().String()); err != nil || again != a.Canonical() {
			t.Errorf("the canonical form of %q parses as %#v, %v", s, again, err)
		}
	})
}

func FuzzParseGroup(f *testing.F) {
	f.Add("arn:aws:iam::111122223333:group/Developers")
	f.Add("arn:aws-cn:iam::111122223333:group/a/b/Developers")
	f.Fuzz(func(t *testing.T, s string) {
		g, err := ParseGroup(s)
		if err == nil && (g.Name == "" || s != "arn:"+g.Partition+":iam::"+g.Account+":group/"+g.Path+g.Name) {
			t.Errorf("%q parses as %#v", s, g)
		}
	})
}
