package awstest

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"
)

const (
	algorithm  = "AWS4-HMAC-SHA256"
	dateFormat = "20060102T150405Z"
	// How far a signature's time may be from ours. STS ignores X-Amz-Expires.
	headerWindow    = 5 * time.Minute
	presignedWindow = 15 * time.Minute
)

// A signature is what a request claims, from its headers or its query.
type signature struct {
	algorithm, date, headers, sessionToken, value string
	accessKeyID, day, region, service, terminator string
}

func parseSignature(h http.Header, query url.Values) signature {
	var s signature
	var credential string
	if auth := h.Get("Authorization"); auth != "" {
		s.date, s.sessionToken = h.Get("X-Amz-Date"), h.Get("X-Amz-Security-Token")
		s.algorithm, auth, _ = strings.Cut(auth, " ")
		for field := range strings.SplitSeq(auth, ",") {
			switch name, value, _ := strings.Cut(strings.TrimSpace(field), "="); name {
			case "Credential":
				credential = value
			case "SignedHeaders":
				s.headers = value
			case "Signature":
				s.value = value
			}
		}
	} else {
		s.algorithm, credential = query.Get("X-Amz-Algorithm"), query.Get("X-Amz-Credential")
		s.date, s.sessionToken = query.Get("X-Amz-Date"), query.Get("X-Amz-Security-Token")
		s.headers, s.value = query.Get("X-Amz-SignedHeaders"), query.Get("X-Amz-Signature")
	}
	if f := strings.Split(credential, "/"); len(f) == 5 {
		s.accessKeyID, s.day, s.region, s.service, s.terminator = f[0], f[1], f[2], f[3], f[4]
	}
	return s
}

// authenticate returns the caller's keys, or else the refusal.
func (a *AWS) authenticate(c *call) (Keys, *reply) {
	refuse := func(stsCode, ec2Code, format string, args ...any) (Keys, *reply) {
		status, code := 403, stsCode
		if c.Service == EC2 {
			status, code = 401, ec2Code
		}
		if code == "IncompleteSignature" || code == "RequestExpired" {
			status = 400
		}
		rep := c.refuse(status, code, fmt.Sprintf(format, args...))
		return Keys{}, &rep
	}
	const mismatch, failure = "SignatureDoesNotMatch", "AuthFailure"

	s := c.signature
	if s == (signature{}) {
		return refuse("MissingAuthenticationToken", failure, "Request is missing Authentication Token")
	}
	signed, err := time.Parse(dateFormat, s.date)
	if err != nil || s.algorithm != algorithm || s.terminator != "aws4_request" || s.value == "" ||
		!slices.Contains(strings.Split(s.headers, ";"), "host") {
		return refuse("IncompleteSignature", "IncompleteSignature",
			"The request signature does not conform to AWS standards.")
	}
	keys, known := a.Lookup(s.accessKeyID)
	now := c.now.UTC().Format(dateFormat)
	window := presignedWindow
	if c.Header.Get("Authorization") != "" {
		window = headerWindow
	}
	switch {
	case !known, keys.SessionToken != s.sessionToken,
		c.endpoint.partition != "" && !strings.HasPrefix(keys.ARN, "arn:"+c.endpoint.partition+":"):
		return refuse("InvalidClientTokenId", failure, "The security token included in the request is invalid.")
	case s.day != s.date[:8]:
		return refuse(mismatch, failure,
			"Date in Credential scope does not match YYYYMMDD from ISO-8601 version of date from HTTP.")
	case s.region == "", s.region != cmp.Or(c.endpoint.region, s.region):
		return refuse(mismatch, failure, "Credential should be scoped to a valid region.")
	case s.service != c.Service:
		return refuse(mismatch, failure, "Credential should be scoped to correct service: '%s'.", c.Service)
	case c.now.Sub(signed) > window:
		return refuse(mismatch, "RequestExpired", "Signature expired: %s is now earlier than %.0f min. before %s",
			s.date, window.Minutes(), now)
	case signed.Sub(c.now) > window:
		return refuse(mismatch, "RequestExpired",
			"Signature not yet current: %s is still later than %.0f min. after %s", s.date, window.Minutes(), now)
	}
	canonical := canonicalRequest(&c.Request, s.headers)
	if s.value != s.compute(keys.SecretAccessKey, canonical) {
		// The echo holds the session token, as AWS's can. Clients must not log it.
		return refuse(mismatch, failure,
			"The request signature we calculated does not match the signature you provided.\n\n"+
				"The Canonical String for this request should have been\n'%s'", canonical)
	}
	if !keys.Expires.IsZero() && !c.now.Before(keys.Expires) {
		return refuse("ExpiredToken", "RequestExpired", "The security token included in the request is expired")
	}
	return keys, nil
}

func canonicalRequest(r *Request, signedHeaders string) string {
	clean := path.Clean("/" + r.URL.Path)
	if clean != "/" && strings.HasSuffix(r.URL.Path, "/") {
		clean += "/"
	}
	query := r.URL.Query()
	query.Del("X-Amz-Signature")
	lines := []string{r.Method, strings.ReplaceAll(escape(clean), "%2F", "/"), canonicalQuery(query)}
	for name := range strings.SplitSeq(signedHeaders, ";") {
		var values []string
		for _, v := range r.Header.Values(name) {
			values = append(values, strings.Join(strings.Fields(v), " "))
		}
		switch {
		case name == "host":
			values = []string{r.Host}
		case name == "content-length" && values == nil: // in process, no transport has added it
			values = []string{fmt.Sprint(len(r.Body))}
		}
		lines = append(lines, name+":"+strings.Join(values, ","))
	}
	return strings.Join(append(lines, "", signedHeaders, hexSHA256(r.Body)), "\n")
}

func canonicalQuery(query url.Values) string {
	var pairs []string
	for name, values := range query {
		for _, v := range values {
			// NUL sorts a name before every longer name that it begins.
			pairs = append(pairs, escape(name)+"\x00"+escape(v))
		}
	}
	slices.Sort(pairs)
	return strings.ReplaceAll(strings.Join(pairs, "&"), "\x00", "=")
}

func escape(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

func (s signature) scope() string {
	return s.day + "/" + s.region + "/" + s.service + "/aws4_request"
}

func (s signature) compute(secret, canonical string) string {
	toSign := algorithm + "\n" + s.date + "\n" + s.scope() + "\n" + hexSHA256([]byte(canonical))
	key := []byte("AWS4" + secret)
	for _, step := range []string{s.day, s.region, s.service, "aws4_request", toSign} {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(step))
		key = mac.Sum(nil)
	}
	return hex.EncodeToString(key)
}

func hexSHA256(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
