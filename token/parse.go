package token

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// maxTokenSize leaves room for the largest session token that AWS issues.
	maxTokenSize = 16 << 10
	// signatureWindow is how far from its date STS honours a signature,
	// whatever X-Amz-Expires says.
	signatureWindow = 15 * time.Minute
)

// The query parameters that a token may have, as indexes of paramNames.
const (
	paramAction = iota
	paramVersion
	paramAlgorithm
	paramCredential
	paramDate
	paramExpires
	paramSignedHeaders
	paramSecurityToken // the only optional one
	paramSignature
)

var paramNames = [...]string{"Action", "Version", "X-Amz-Algorithm", "X-Amz-Credential", "X-Amz-Date",
	"X-Amz-Expires", "X-Amz-SignedHeaders", "X-Amz-Security-Token", "X-Amz-Signature"}

// A presigned is a well-formed GetCallerIdentity request. Whether its host and
// date are acceptable is for the Verifier to say.
type presigned struct {
	host        string
	accessKeyID string
	signed      time.Time
	has         [len(paramNames)]bool
	values      [len(paramNames)]string // unescaped
}

// parse reads the part of a token that follows the prefix. It takes the URL
// apart by hand, since we accept one spelling and net/url accepts many. Its
// errors quote no value.
func parse(encoded string) (p presigned, err error) {
	if len(prefix)+len(encoded) > maxTokenSize {
		return p, fmt.Errorf("it is larger than the limit of %d KiB", maxTokenSize>>10)
	}
	encoding := base64.RawURLEncoding
	if strings.HasSuffix(encoded, "=") {
		encoding = base64.URLEncoding
	}
	decoded, err := encoding.DecodeString(encoded)
	// The decoder would skip line breaks.
	if err != nil || strings.Contains(encoded, "\n") || strings.Contains(encoded, "\r") {
		return p, errors.New("the text after its prefix is not base64url; was it cut short or wrapped?")
	}
	rest, isHTTPS := strings.CutPrefix(string(decoded), "https://")
	location, query, _ := strings.Cut(rest, "?")
	host, path, hasPath := strings.Cut(location, "/")
	switch {
	case !isHTTPS:
		return p, errors.New("its URL does not start with https://")
	case strings.Contains(rest, "#"):
		return p, errors.New("its URL has a fragment")
	case !isHostName(host):
		return p, errors.New("its URL must have a lower-case host name, with no user or port")
	case !hasPath || path != "":
		return p, errors.New("the path of its URL is not /")
	}
	p.host = host
	if err := p.readQuery(query); err != nil {
		return p, err
	}
	return p, p.checkValues()
}

func (p *presigned) readQuery(query string) error {
	for pair := range strings.SplitSeq(query, "&") {
		name, escaped, hasValue := strings.Cut(pair, "=")
		i := slices.Index(paramNames[:], name)
		switch {
		case i < 0 && consistsOf(name, letters+"-", 40):
			return fmt.Errorf("the parameter %q is not allowed", name)
		case i < 0:
			return errors.New("it has a parameter that is not allowed")
		case p.has[i]:
			return fmt.Errorf("%s is repeated", name)
		}
		value, err := url.QueryUnescape(escaped)
		// Some servers take a bare semicolon to separate parameters.
		if err != nil || !hasValue || strings.Contains(escaped, ";") || !isVisibleASCII(value) {
			return fmt.Errorf("%s is malformed", name)
		}
		p.has[i], p.values[i] = true, value
	}
	for i, name := range paramNames {
		if !p.has[i] && i != paramSecurityToken {
			return fmt.Errorf("%s is missing", name)
		}
	}
	return nil
}

func (p *presigned) checkValues() error {
	const dateLayout = "20060102T150405Z"
	v := &p.values
	signed, dateErr := time.Parse(dateLayout, v[paramDate])
	expires, expiresErr := strconv.ParseUint(v[paramExpires], 10, 16)
	scope := strings.SplitN(v[paramCredential], "/", 4)
	headers := strings.SplitN(v[paramSignedHeaders], ";", 32)
	switch {
	case v[paramAction] != "GetCallerIdentity":
		return errors.New("its Action is not GetCallerIdentity")
	case v[paramVersion] != "2011-06-15":
		return errors.New("its Version is not 2011-06-15")
	case v[paramAlgorithm] != "AWS4-HMAC-SHA256":
		return errors.New("X-Amz-Algorithm is not AWS4-HMAC-SHA256")
	case dateErr != nil || len(v[paramDate]) != len(dateLayout): // Parse allows a fraction
		return errors.New("X-Amz-Date is not of the form YYYYMMDDTHHMMSSZ")
	case expiresErr != nil || expires > 900:
		return errors.New("X-Amz-Expires is not a number from 0 to 900")
	case len(scope) != 4 || !consistsOf(scope[0], letters+digits+"_-", 128) || scope[1] != v[paramDate][:8] ||
		!consistsOf(scope[2], lowerCase+digits+"-", 63) || scope[3] != "sts/aws4_request":
		return errors.New("X-Amz-Credential is not of the form KEY/DATE/REGION/sts/aws4_request, with the day of X-Amz-Date")
	case !consistsOf(v[paramSignedHeaders], lowerCase+digits+"-;", 256) || slices.Contains(headers, ""):
		return errors.New("X-Amz-SignedHeaders is not a list of lower-case header names")
	case !slices.Contains(headers, clusterIDHeader):
		return errors.New("its signature does not cover the header " + clusterIDHeader + ", so it is not tied to a cluster")
	case !slices.Contains(headers, "host"):
		return errors.New("its signature does not cover the header host")
	case len(v[paramSignature]) != 64 || !consistsOf(v[paramSignature], digits+"abcdef", 64):
		return errors.New("X-Amz-Signature is not 64 lower-case hexadecimal digits")
	}
	p.accessKeyID, p.signed = scope[0], signed
	return nil
}

// query writes the checked values anew, so that STS cannot read them otherwise
// than we did.
func (p *presigned) query() string {
	parts := make([]string, 0, 4*len(paramNames))
	for i, name := range paramNames {
		if p.has[i] {
			parts = append(parts, "&", name, "=", url.QueryEscape(p.values[i]))
		}
	}
	return strings.Join(parts[1:], "")
}

const (
	digits    = "0123456789"
	lowerCase = "abcdefghijklmnopqrstuvwxyz"
	letters   = lowerCase + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// consistsOf reports whether s is 1 to limit characters of the alphabet.
func consistsOf(s, alphabet string, limit int) bool {
	return s != "" && len(s) <= limit && strings.TrimLeft(s, alphabet) == ""
}

func isHostName(s string) bool { return consistsOf(s, lowerCase+digits+".-", 253) }

func isVisibleASCII(s string) bool {
	for i := range len(s) {
		if s[i] <= ' ' || s[i] > '~' {
			return false
		}
	}
	return true
}
