package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/certs"
)

// initStateFor prepares a node, as root, for a server that runs as owner. The
// image has no chown, so the manifests' init container runs this.
func (a *app) initStateFor(owner string, inPlace bool) error {
	uid, err := strconv.ParseUint(owner, 10, 31)
	if err != nil {
		return fmt.Errorf("--owner %q is not a user ID; write a number such as 65532", owner)
	}
	if !inPlace {
		return errors.New("--owner would give away the current directory; add --state-dir")
	}
	s := &a.config.Server
	// The directories may be that user's already, who must not steer root's writes.
	for _, path := range []string{s.StateDir, filepath.Join(s.StateDir, certs.CertFile), filepath.Join(s.StateDir, certs.KeyFile), s.GenerateKubeconfig} {
		if info, err := os.Lstat(filepath.Clean(path)); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return fmt.Errorf("%s is a symbolic link, which --owner does not follow; put the file itself there", path)
		}
	}
	if err := a.initState(true); err != nil {
		return err
	}
	return certs.Give(s.StateDir, int(uid))
}
