package api

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode"
)

// An Error is a reply outside 2xx.
type Error struct {
	Host      string
	Status    int
	Code      string // such as AccessDenied; may be empty
	RequestID string
	// Message is AWS's own text, less our secrets. It is kept only for the
	// codes where it helps: for others it can quote the whole request.
	Message string
	Skew    time.Duration // how far the reply's Date is ahead of our clock
}

func newError(host string, resp *http.Response, body []byte, skew time.Duration, secrets []string) *Error {
	// One shape for STS, EC2 and the JSON services. A body that fits none of
	// them leaves the fields empty, and the status speaks alone.
	var fields struct {
		Code       string `xml:"Error>Code" json:"code"`
		Message    string `xml:"Error>Message" json:"message"`
		RequestID  string `xml:"RequestId" json:"-"`
		EC2Code    string `xml:"Errors>Error>Code" json:"-"`
		EC2Message string `xml:"Errors>Error>Message" json:"-"`
		EC2ID      string `xml:"RequestID" json:"-"`
		OAuthCode  string `xml:"-" json:"error"`
	}
	if xml.Unmarshal(body, &fields) != nil {
		_ = json.Unmarshal(body, &fields)
	}
	clean := func(text string, limit int) string {
		text = strings.Map(func(r rune) rune {
			if !unicode.IsPrint(r) {
				return ' '
			}
			return r
		}, redact(text, secrets...))
		return strings.ToValidUTF8(text[:min(len(text), limit)], "")
	}
	headerCode, _, _ := strings.Cut(resp.Header.Get("X-Amzn-ErrorType"), ":")
	e := &Error{
		Host:      host,
		Status:    resp.StatusCode,
		Code:      clean(cmp.Or(fields.Code, fields.EC2Code, fields.OAuthCode, headerCode), 64),
		RequestID: clean(cmp.Or(fields.RequestID, fields.EC2ID, resp.Header.Get("X-Amzn-RequestId")), 64),
		Skew:      skew,
	}
	switch e.Code {
	case "AccessDenied", "UnauthorizedOperation", "ValidationError", "InvalidIdentityToken", "IDPRejectedClaim",
		"InvalidInstanceID.NotFound", "InvalidInstanceID.Malformed":
		e.Message = clean(cmp.Or(fields.Message, fields.EC2Message), 1024)
	}
	return e
}

func (e *Error) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", e.Host, e.Status, cmp.Or(e.Code, http.StatusText(e.Status))))
	if e.RequestID != "" {
		text += " (request ID " + e.RequestID + ")"
	}
	if e.Message != "" {
		text += ": " + e.Message
	}
	if e.Skew.Abs() > noticeableSkew {
		text += "; " + clockAdvice(e.Skew)
	}
	// A smaller skew has been allowed for, so it is not the whole story.
	if advice := e.advice(); advice != "" && !(e.blamesClock() && e.Skew.Abs() >= maxSkew) {
		text += "; " + advice
	}
	return text
}

func (e *Error) advice() string {
	switch {
	case e.throttled():
		return "AWS is throttling this account; try again shortly"
	case e.Status/100 == 3:
		return "redirects are not followed; check the endpoint and proxy settings"
	}
	switch e.Code {
	case "SignatureDoesNotMatch":
		return "check the secret access key"
	case "InvalidClientTokenId":
		return "the access key or session token is unknown there: check them, and that the region is enabled and in the account's partition"
	case "ExpiredToken":
		return "the credentials have expired; get new ones"
	case "ExpiredTokenException":
		return "the token has expired; get a new one"
	case "RegionDisabledException":
		return "activate STS in that region, or choose another with --region"
	}
	return ""
}

func (e *Error) blamesClock() bool {
	switch e.Code {
	case "RequestExpired", "SignatureDoesNotMatch", "AuthFailure", "RequestTimeTooSkewed", "InvalidSignatureException":
		return e.Skew.Abs() > noticeableSkew
	}
	return false
}

func (e *Error) throttled() bool {
	return strings.Contains(e.Code, "Throttl") || e.Code == "RequestLimitExceeded" || e.Code == "TooManyRequestsException"
}

func (e *Error) transient() bool {
	switch e.Status {
	case http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return strings.HasPrefix(e.Code, "RequestTimeout") || e.Code == "RequestExpired"
}

func clockAdvice(skew time.Duration) string {
	side := "behind"
	if skew < 0 {
		side = "ahead of"
	}
	return fmt.Sprintf("this machine's clock is %d minutes %s AWS's; set the clock right", skew.Abs().Round(time.Minute)/time.Minute, side)
}

// A networkError is an attempt that got no whole reply.
type networkError struct {
	host  string
	cause error
}

func (e *networkError) Unwrap() error { return e.cause }

func (e *networkError) Error() string {
	// net/http quotes a reply that it cannot parse, which may hold keys.
	cause, _, _ := strings.Cut(e.cause.Error(), `"`)
	text := fmt.Sprintf("could not reach %s: %s", e.host, strings.TrimSpace(cause))
	if _, ok := errors.AsType[*tls.CertificateVerificationError](e.cause); ok {
		text += "; if a proxy inspects TLS, set AWS_CA_BUNDLE to its CA certificate"
	}
	return text
}
