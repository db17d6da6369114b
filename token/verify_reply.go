package token

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/arn"
)

const maxReplySize = 64 << 10

// An stsReply is what a host answered, not yet believed.
type stsReply struct {
	status int
	header http.Header
	body   []byte // a byte over maxReplySize, if there was too much

	// afterSilence says that it came on a new connection, after a reused one gave no answer.
	afterSilence bool
}

// identity returns who signed p, if the reply says so beyond doubt.
func (r stsReply) identity(p *presigned, partition string) (Identity, error) {
	if r.status != http.StatusOK {
		return Identity{}, r.refusal(p)
	}
	distrust := func(why string) (Identity, error) {
		return Identity{}, fmt.Errorf("%w: the reply of %s %s", ErrRefused, p.host, why)
	}
	if len(r.body) > maxReplySize {
		return distrust(fmt.Sprintf("is larger than the limit of %d KiB", maxReplySize>>10))
	}
	var decoded struct {
		GetCallerIdentityResponse struct {
			GetCallerIdentityResult struct{ Account, ARN, UserID string }
		}
	}
	err := json.Unmarshal(r.body, &decoded)
	if err != nil {
		return distrust("is not the JSON of an identity; is a proxy answering in its place?")
	}
	result := decoded.GetCallerIdentityResponse.GetCallerIdentityResult
	principal, err := arn.Parse(result.ARN)
	switch {
	case err != nil || principal.Kind == arn.Role || principal.Region != "" || !isVisibleASCII(result.ARN):
		return distrust("has no ARN of a user, root or session")
	case !arn.IsAccount(result.Account) || principal.Account != result.Account:
		return distrust("has an account that is malformed or not that of its ARN")
	case principal.Partition != partition:
		return distrust("has an ARN outside the partition " + partition)
	}
	id := Identity{
		ARN:          result.ARN,
		CanonicalARN: principal.Canonical().String(),
		AccountID:    result.Account,
		UserID:       result.UserID,
		// Without the clones, an Identity would keep the token, a credential, in memory.
		AccessKeyID: strings.Clone(p.accessKeyID),
		STSEndpoint: strings.Clone(p.host),
	}
	if principal.Kind == arn.AssumedRole {
		id.UserID, id.SessionName, _ = strings.Cut(result.UserID, ":")
		if id.SessionName == "" || strings.Contains(id.SessionName, ":") {
			return distrust("has a role session whose UserId is not ID:SESSION")
		}
	}
	if id.UserID == "" || !isVisibleASCII(result.UserID) {
		return distrust("has a missing or malformed UserId")
	}
	return id, nil
}

// refusal explains any status but 200. It leaves out STS's message, which can
// quote the session token, and a code or request ID that does not look like one.
func (r stsReply) refusal(p *presigned) error {
	var decoded struct {
		Error     struct{ Code string }
		RequestID string
	}
	_ = json.Unmarshal(r.body, &decoded) // without JSON, the status speaks alone
	code := decoded.Error.Code
	if !consistsOf(code, letters+".", 48) {
		code = ""
	}
	name := cmp.Or(code, http.StatusText(r.status))
	text := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", p.host, r.status, name))
	requestID := cmp.Or(decoded.RequestID, r.header.Get("X-Amzn-Requestid"))
	if consistsOf(requestID, digits+"abcdefABCDEF-", 36) {
		text += " (request ID " + requestID + ")"
	}
	switch {
	case r.status == http.StatusTooManyRequests || strings.Contains(code, "Throttl") || code == "RequestLimitExceeded":
		return fmt.Errorf("%w: %s; the caller's account is over its request quota", ErrThrottled, text)
	case r.status >= 500:
		return fmt.Errorf("%w: %s", ErrUnavailable, text)
	}
	return fmt.Errorf("%w: %s%s", ErrRefused, text, r.hint(code, p.signed))
}

// hint gives the likely cause of a refusal, as the end of a message.
func (r stsReply) hint(code string, signed time.Time) string {
	now, err := http.ParseTime(r.header.Get("Date"))
	switch {
	case r.status/100 == 3:
		return "; redirects are not followed"
	case len(r.body) > maxReplySize:
		return fmt.Sprintf("; the reply is larger than the limit of %d KiB", maxReplySize>>10)
	case code == "ExpiredToken":
		return "; the credentials that signed the token have expired"
	case code == "InvalidClientTokenId":
		return "; the access key or session token is unknown there: " +
			"deleted, from another partition, or is the region not enabled?"
	case code == "RegionDisabledException":
		return "; activate STS in that region, or make the token with another --region"
	case code == "RequestExpired" || err == nil && now.Sub(signed).Abs() > signatureWindow:
		return "; by AWS's clock the token is out of date, so our clock is off, and perhaps the client's"
	case code == "SignatureDoesNotMatch":
		return "; wrong cluster ID? If not, the secret access key is wrong"
	}
	return ""
}
