package credtest

// Fails stands for no identity.
const Fails = "(fails)"

// A Setup is one arrangement of files and environment.
type Setup struct {
	Name    string
	Prepare func(*Machine)
	Profile string // for --profile
	Want    string // the identity that we end up as, in the form of Short, or Fails
	// CLI is the identity that the AWS CLI ends up as where it is not ours, and
	// Difference says why.
	CLI, Difference string
}

// Args returns the flags, which we and the AWS CLI spell alike.
func (s Setup) Args() []string {
	if s.Profile == "" {
		return nil
	}
	return []string{"--profile", s.Profile}
}

// Setups covers each source, the order among them, and the files' syntax.
func Setups() []Setup {
	return append(append(sourceSetups(), roleSetups()...), syntaxSetups()...)
}
