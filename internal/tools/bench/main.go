//go:build linux

// Bench measures the binary in $BINARY beside the original, as whole processes
// against a local AWS, and prints Markdown tables. It exits 1 if a reply is
// wrong or a figure is over its limit. docs/performance.md gives the method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

const maxRounds = 100

func main() {
	peer := flag.String("peer", "", "the original's `binary`; without it, ours is measured alone")
	picked := flag.String("rows", strings.Join(rowNames(), ","), "the `rows` to measure")
	rounds := flag.Int("rounds", 5, "how often each binary takes its turn")
	flag.Parse()
	// The load and the local AWS share the machine with what they measure.
	debug.SetGCPercent(400)
	os.Exit(harness.Isolated(func() int {
		if err := run(os.Stdout, os.Stderr, *peer, strings.Split(*picked, ","), *rounds); err != nil {
			fmt.Fprintln(os.Stderr, "bench:", err)
			return 1
		}
		return 0
	}))
}

func run(out, progress io.Writer, peer string, picked []string, rounds int) error {
	for _, name := range picked {
		if !slices.Contains(rowNames(), name) {
			return fmt.Errorf("there is no row %q; pick from %s", name, strings.Join(rowNames(), ","))
		}
	}
	if rounds < 1 || rounds > maxRounds {
		return fmt.Errorf("-rounds must be from 1 to %d", maxRounds)
	}
	ours, err := harness.Binary()
	if err != nil {
		return err
	}
	b := &bench{
		subjects: []subject{{name: "ours", path: ours}},
		rounds:   rounds,
		progress: progress,
		taken:    map[workload][][]sample{},
	}
	if peer != "" {
		if peer, err = filepath.Abs(peer); err == nil {
			_, err = os.Stat(peer)
		}
		if err != nil {
			return fmt.Errorf("finding the original: %w", err)
		}
		b.subjects = append(b.subjects, subject{name: "the original", path: peer, original: true})
	}
	return b.report(out, picked)
}

// A subject is a binary to measure.
type subject struct {
	name, path string
	original   bool
}

// A workload is something for a subject to do. Equal ones are measured once.
type workload interface {
	fmt.Stringer
	measure(*trial) (sample, error)
}

// A sample holds what one trial of a workload measured.
type sample map[figure]float64

// A figure is a key of a sample. Times are in seconds and sizes in bytes.
type figure int

const (
	fileSize figure = iota // of the binary, or of a server's config
	elapsed
	startCPU
	reviewCPU
	peakRSS
	stsConnections
	awsCalls // by one token command; or to EC2, for all nodes
	iamCalls
	refusedNodes
)

type bench struct {
	subjects []subject // ours first
	rounds   int
	progress io.Writer
	taken    map[workload][][]sample // by subject, then round
}

// A turn is a workload for the subject with that index.
type turn struct {
	workload
	subject int
}

// interleave takes each turn once a round, so that a passing disturbance of the
// machine hits them alike. It returns the samples by turn.
func (b *bench) interleave(turns ...turn) ([][]sample, error) {
	samples := make([][]sample, len(turns))
	for round := range b.rounds {
		for i, t := range turns {
			who := b.subjects[t.subject]
			fmt.Fprintf(b.progress, "round %d of %d: %s: %s\n", round+1, b.rounds, t, who.name)
			s, err := try(t.workload, who)
			if err != nil {
				return nil, fmt.Errorf("%s: %s: %w", t, who.name, err)
			}
			samples[i] = append(samples[i], s)
		}
	}
	return samples, nil
}

// compare returns the samples of a workload by subject.
func (b *bench) compare(w workload) (samples [][]sample, err error) {
	if b.taken[w] == nil {
		var turns []turn
		for i := range b.subjects {
			turns = append(turns, turn{w, i})
		}
		b.taken[w], err = b.interleave(turns...)
	}
	return b.taken[w], err
}

// A trial is one subject's turn, with an AWS and a home directory of its own.
type trial struct {
	subject
	aws *awstest.AWS
	dir string
	env []string
}

const (
	clusterID = "bench"
	region    = "us-east-1"
	account   = "111122223333"
)

func try(w workload, who subject) (s sample, err error) {
	t := &trial{subject: who, aws: awstest.New()}
	if t.dir, err = os.MkdirTemp("", "bench"); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(t.dir)) }()
	if err := t.aws.Start(); err != nil {
		return nil, err
	}
	defer t.aws.Close()
	t.aws.Record(false)
	t.aws.SetIMDS(awstest.IMDSConfig{Region: region})
	// AWS_CA_BUNDLE would spare a binary the loading of the system's roots.
	// SSL_CERT_FILE adds the local AWS's CA to those in /etc/ssl/certs.
	t.env = slices.DeleteFunc(t.aws.Env(t.dir, "AWS_REGION="+region), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"AWS_CA_BUNDLE", "GOGC", "GOMEMLIMIT", "GOMAXPROCS", "GODEBUG"}, name)
	})
	t.env = append(t.env, t.aws.User("arn:aws:iam::"+account+":user/bench").Env()...)
	return w.measure(t)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (f figure) median(samples []sample) float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = s[f]
	}
	return median(values)
}
