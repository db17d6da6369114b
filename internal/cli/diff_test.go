package cli_test

import "testing"

// An unset variable must not turn a comparison of two files into one with the live source.
func TestDiffRefusesAnEmptyFrom(t *testing.T) {
	config := tempFile(t, "config", "clusterID: test\nserver: {}\n")
	expect(t, run(t, "", "diff", "-c", config, "--from", "", "-f", config), 2, "--from is empty")
}
