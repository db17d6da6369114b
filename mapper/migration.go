package mapper

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/document"
)

// counted reads one rule, and counts it if it drew a note on migration.
func (r *reader) counted(read func()) {
	before := r.Count(document.Migration)
	if read(); r.Count(document.Migration) > before {
		r.different++
	}
}

// differs notes what the original does otherwise. internal/test/compat holds each
// such claim to its binary.
func (r *reader) differs(n *yaml.Node, format string, args ...any) {
	r.Report(n, document.Migration, format, args...)
}

// retyped notes a value of a rule that the original does not take for text. In
// the config file it rewrites one, and in aws-auth, as YAML 1.1, it loses it.
func (r *reader) retyped(n *yaml.Node) {
	if r.backend == MountedFile {
		r.Retyped(n)
	} else if r.backend == EKSConfigMap && n != nil && n.Style == yaml.Plain {
		isBool := slices.Contains([]string{"true", "false", "yes", "no", "on", "off", "y", "n"}, strings.ToLower(n.Value))
		if isBool || document.Number(n.Value) != "" {
			r.differs(n, "%s counts as written, but the original takes it for a number or boolean and leaves it empty; quote it", n.Value)
		}
	}
}

const notJSON = "the original reads this file only as JSON with the three lists, and grants nothing from it"

// refusedWhole says why the original takes no rule from a dynamic file, or is empty.
func refusedWhole(data []byte, strict bool) string {
	var file struct {
		MapRoles []struct {
			RoleARN, UserID, Username string
			Groups                    []string
		}
		MapUsers []struct {
			UserARN, UserID, Username string
			Groups                    []string
		}
		MapAccounts                  []string
		Version, LastUpdatedDateTime string
	}
	if !json.Valid(data) {
		return notJSON
	} else if json.Unmarshal(data, &file) != nil {
		return "the original grants nothing from this file, as it needs each list in brackets and each value in quotes"
	}
	lacks := false
	for _, role := range file.MapRoles {
		lacks = lacks || strict && role.UserID == "" || !strict && role.RoleARN == ""
	}
	for _, user := range file.MapUsers {
		lacks = lacks || strict && user.UserID == "" || !strict && user.UserARN == ""
	}
	if lacks {
		return "the original grants nothing from this file, as a rule lacks its ARN, or under dynamicfileUserIDStrict its userid"
	}
	return ""
}
