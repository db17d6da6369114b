package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The feature gates that have an effect. Both are alpha, and off by default.
const (
	ConfiguredInitDirectories = "ConfiguredInitDirectories"
	SSORoleMatch              = "SSORoleMatch"
)

// Gates is the value of --feature-gates.
type Gates map[string]bool

// On reports whether a gate is set, by name or else through AllAlpha.
func (g Gates) On(name string) bool {
	if on, set := g[name]; set {
		return on
	}
	return g["AllAlpha"]
}

// Set adds a list of NAME=BOOL.
func (g Gates) Set(list string) error {
	known := []string{ConfiguredInitDirectories, SSORoleMatch, "IAMIdentityMappingCRD", "AllAlpha", "AllBeta"}
	for pair := range strings.SplitSeq(list, ",") {
		if pair == "" {
			continue
		}
		name, value, _ := strings.Cut(pair, "=")
		if name = strings.TrimSpace(name); !slices.Contains(known, name) {
			return fmt.Errorf("unknown feature gate %q; use one of %s", name, strings.Join(known, ", "))
		}
		on, err := strconv.ParseBool(strings.TrimSpace(value))
		if err != nil {
			return fmt.Errorf("write %s=true or %[1]s=false", name)
		}
		g[name] = on
	}
	return nil
}

func (g Gates) String() string { return "" }
