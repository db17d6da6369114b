package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/document"
	"github.com/awsiamauthenticator/aws-iam-authenticator/mapper"
)

var validateCommand = command{
	name:    "validate",
	summary: "Check the config and mappings, and report every problem with its line",
	example: "validate --strict -f aws-auth.yaml\nvalidate -c config.yaml --migration",
	setup: func(a *app, f *flags) action {
		a.reportsProblems = true
		read, asJSON := a.mappingFlags(f), f.JSON()
		var strict, migration bool
		f.Bool(&strict, "strict", "", "fail on warnings too")
		f.Bool(&migration, "migration", "", "also name all that the original aws-iam-authenticator reads differently")
		return func(ctx context.Context) error {
			s, err := read(ctx)
			if err != nil {
				return err
			}
			problems := a.allProblems(s, migration)
			report := validateJSON{Rules: len(s.Rules), Problems: []problemJSON{}}
			for _, p := range problems {
				severity := document.Warning
				if p.Severity == document.Error {
					severity = p.Severity
					report.Errors++
				}
				report.Problems = append(report.Problems, problemJSON{p.File, p.Line, severity, p.Severity == document.Migration, p.Message})
			}
			report.Warnings = len(problems) - report.Errors
			report.Valid = report.Errors == 0 && (!strict || report.Warnings == 0)
			if *asJSON {
				err = printJSON(a.stdout, report)
			} else {
				printProblems(a.stdout, problems)
				_, err = fmt.Fprintf(a.stdout, "%s, %s, %s\n", count(report.Rules, "rule"), count(report.Errors, "error"), count(report.Warnings, "warning"))
			}
			if err == nil && !report.Valid {
				return errSilent
			}
			return err
		}
	},
}

type validateJSON struct {
	Valid    bool          `json:"valid"`
	Rules    int           `json:"rules"`
	Errors   int           `json:"errors"`
	Warnings int           `json:"warnings"`
	Problems []problemJSON `json:"problems"`
}

type problemJSON struct {
	File      string `json:"file"`
	Line      int    `json:"line"`
	Severity  string `json:"severity"`
	Migration bool   `json:"migration"`
	Message   string `json:"message"`
}

// allProblems joins the config file's problems and the mappings', by file and line.
func (a *app) allProblems(s *mapper.Snapshot, migration bool) []mapper.Problem {
	var all []mapper.Problem
	for _, p := range append(a.problems, a.settingsProblems(0)...) {
		all = append(all, mapper.Problem(p))
	}
	for _, p := range s.Problems {
		if p.File == a.config.Path && p.Line == 0 { // only the order of backends has no line of its own
			p.Line = a.config.Line("server.backendMode", "server.dynamicfilepath")
		}
		all = append(all, p)
	}
	// A syntax error is found by both, and an alias repeats its anchor's problems.
	seen := map[mapper.Problem]bool{}
	all = slices.DeleteFunc(all, func(p mapper.Problem) bool {
		defer func() { seen[p] = true }()
		return seen[p] || p.Severity == document.Migration && !migration
	})
	slices.SortStableFunc(all, func(a, b mapper.Problem) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	return all
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
