// Package sigv4 signs HTTP requests with AWS Signature Version 4, in a header
// or in the query. It does no I/O.
//
// Paths are normalised before signing, as every AWS service but S3 expects.
package sigv4

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const (
	algorithm  = "AWS4-HMAC-SHA256"
	timeFormat = "20060102T150405Z"
)

// Credentials are the keys of an AWS principal.
type Credentials struct {
	AccessKeyID     string
	SecretAccessKey string
	SessionToken    string    // empty for permanent keys
	Expires         time.Time // zero if the keys are permanent or their end is unknown
}

// String gives the access key ID alone, so that printing keys leaks no secret.
func (c Credentials) String() string { return c.AccessKeyID }

// Sign sets the Authorization, X-Amz-Date and X-Amz-Security-Token headers of
// req, whose payload is body. It signs the host and every header but
// User-Agent, which proxies rewrite. A request may be signed again for a retry.
func Sign(req *http.Request, body []byte, c Credentials, service, region string, now time.Time) {
	s := scope{time: now.UTC().Format(timeFormat), region: region, service: service}
	if req.Header == nil {
		req.Header = http.Header{}
	}
	req.Header.Set("X-Amz-Date", s.time)
	req.Header.Del("X-Amz-Security-Token")
	if c.SessionToken != "" {
		req.Header.Set("X-Amz-Security-Token", c.SessionToken)
	}
	names, headers := canonicalHeaders(req)
	signature := s.sign(c, canonicalRequest(req, canonicalQuery(req.URL.Query()), headers, names, body))
	req.Header.Set("Authorization", algorithm+" Credential="+c.AccessKeyID+"/"+s.String()+
		", SignedHeaders="+names+", Signature="+signature)
}

// Presign returns the URL of req with a signature in its query, and leaves req
// unchanged. Whoever holds the URL can make the request, by sending the same
// headers and body: treat it as a secret.
func Presign(
	req *http.Request, body []byte, c Credentials, service, region string, now time.Time, expires time.Duration,
) *url.URL {
	s := scope{time: now.UTC().Format(timeFormat), region: region, service: service}
	names, headers := canonicalHeaders(req)
	query := req.URL.Query()
	query.Set("X-Amz-Algorithm", algorithm)
	query.Set("X-Amz-Credential", c.AccessKeyID+"/"+s.String())
	query.Set("X-Amz-Date", s.time)
	query.Set("X-Amz-Expires", strconv.Itoa(int(expires/time.Second)))
	query.Set("X-Amz-SignedHeaders", names)
	if c.SessionToken != "" {
		query.Set("X-Amz-Security-Token", c.SessionToken)
	}
	u := *req.URL
	u.RawQuery = canonicalQuery(query)
	u.RawQuery += "&X-Amz-Signature=" + s.sign(c, canonicalRequest(req, u.RawQuery, headers, names, body))
	return &u
}

// A scope confines a signature to one day, region and service.
type scope struct{ time, region, service string }

func (s scope) day() string { return s.time[:len("20060102")] }

func (s scope) String() string {
	return s.day() + "/" + s.region + "/" + s.service + "/aws4_request"
}

func (s scope) sign(c Credentials, canonical string) string {
	toSign := algorithm + "\n" + s.time + "\n" + s.String() + "\n" + hexSHA256([]byte(canonical))
	// Each HMAC keys the next: four derive the signing key, and the last signs.
	key := []byte("AWS4" + c.SecretAccessKey)
	for _, part := range []string{s.day(), s.region, s.service, "aws4_request", toSign} {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	return hex.EncodeToString(key)
}

func hexSHA256(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
