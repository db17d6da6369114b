package text

import "testing"

func TestTheMarkAloneDecides(t *testing.T) {
	for name, c := range map[string]struct{ file, want string }{
		"no mark":             {"aé", "aé"},
		"UTF-8":               {"\xef\xbb\xbfaé", "aé"},
		"UTF-16LE":            {"\xff\xfea\x00\xe9\x00\x3d\xd8\x00\xde", "aé😀"},
		"UTF-16BE":            {"\xfe\xff\x00a\x00\xe9", "aé"},
		"only a mark":         {"\xff\xfe", ""},
		"UTF-16 with no mark": {"a\x00b\x00", "a\x00b\x00"},
	} {
		got, err := Decode([]byte(c.file))
		if err != nil || string(got) != c.want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
		if back := EncodeLike([]byte(c.file), got); string(back) != c.file {
			t.Errorf("%s: written back as %q", name, back)
		}
	}
}

func TestBrokenUTF16IsRefused(t *testing.T) {
	for _, file := range []string{"\xff\xfea\x00b", "\xff\xfe\x3d\xd8a\x00"} {
		if got, err := Decode([]byte(file)); err == nil {
			t.Errorf("%q is read as %q", file, got)
		}
	}
}
