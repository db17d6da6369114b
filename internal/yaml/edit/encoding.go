package edit

import (
	"fmt"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/text"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
)

// inOwnEncoding makes a change to the decoded text of original, and returns the
// result in the encoding of original, with its byte-order mark.
func inOwnEncoding(original string, change func(decoded string) (string, error)) (string, error) {
	decoded, err := text.Decode([]byte(original))
	if err != nil {
		return "", unparsable(err)
	}
	// The parser decodes too. It would drop a second mark from the decoded
	// text, but refuses one in the original, which is what the server reads.
	again, err := text.Decode(decoded)
	if err != nil || len(again) != len(decoded) {
		_, err = yaml.Parse([]byte(original))
		return "", unparsable(err)
	}
	changed, err := change(string(decoded))
	if err != nil {
		return "", err
	}
	return string(text.EncodeLike([]byte(original), []byte(changed))), nil
}

func unparsable(err error) error {
	return fmt.Errorf("the list does not parse, so it must first be mended by hand: %w", err)
}
