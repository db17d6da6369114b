package credtest

import "strings"

// syntaxSetups covers the ways in which AWS's files can be written.
func syntaxSetups() []Setup {
	return []Setup{
		{Name: "CRLF, comments, colons and capitals", Want: "dev", Prepare: func(m *Machine) {
			keys := strings.NewReplacer(" = ", ": ", "aws_", "AWS_").Replace(m.Keys("dev"))
			m.Write(".aws/credentials", strings.ReplaceAll("# mine\n[default] ; work\n; rotated\n"+keys, "\n", "\r\n"))
		}},
		{
			Name:       "a byte-order mark",
			Want:       "dev",
			CLI:        Fails,
			Difference: "a byte-order mark is fatal to the CLI",
			Prepare: func(m *Machine) {
				m.Credentials("\uFEFF[default]", m.Keys("dev"))
			},
		},
		{
			Name:    "a quoted profile name",
			Profile: "a b",
			Want:    "dev",
			Prepare: func(m *Machine) { m.Config(`[profile "a b"]`, m.Keys("dev")) },
		},
		{
			Name:       "a profile name with a space",
			Profile:    "a b",
			Want:       "dev",
			CLI:        Fails,
			Difference: "the CLI ignores [profile a b]",
			Prepare: func(m *Machine) {
				m.Config("[profile a b]", m.Keys("dev"))
			},
		},
		{
			Name:       "a comment after a value",
			Want:       "dev",
			CLI:        Fails,
			Difference: "the CLI keeps a comment as part of the value",
			Prepare: func(m *Machine) {
				m.Credentials("[default]", m.Keys("dev")+" # rotated")
			},
		},
		{
			Name:       "a repeated section",
			Want:       "second",
			CLI:        Fails,
			Difference: "a repeated section is fatal to the CLI",
			Prepare: func(m *Machine) {
				m.Credentials("[default]", m.Keys("first"), "[default]", m.Keys("second"))
			},
		},
		{
			Name:       "[profile default] and [default]",
			Want:       "prefixed",
			CLI:        "bare",
			Difference: "the CLI takes the later of the two",
			Prepare: func(m *Machine) {
				m.Config("[profile default]", m.Keys("prefixed"), "[default]", m.Keys("bare"))
			},
		},
		{Name: "nested settings", Want: "dev", Prepare: func(m *Machine) {
			m.Config("[default]", "s3 =", "  aws_access_key_id = nested", "  max_concurrent_requests = 20",
				m.Keys("dev"))
		}},
		{
			Name:    "a bare name in the config file",
			Profile: "dev",
			Want:    Fails,
			Prepare: func(m *Machine) { m.Config("[dev]", m.Keys("dev")) },
		},
	}
}
