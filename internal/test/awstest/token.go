package awstest

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// A Login describes a login token to mint.
type Login struct {
	Keys      Keys
	ClusterID string
	// Host is the STS host. Empty means sts.us-east-1.amazonaws.com.
	Host string
	// Region is the signing region. Empty means the host's, or us-east-1.
	Region string
	// Time is when it is signed. Zero means now.
	Time time.Time
	// Edit, if set, changes the query before it is signed.
	Edit func(query url.Values)
}

// URL returns the presigned GetCallerIdentity URL.
func (l Login) URL() string {
	host := cmp.Or(l.Host, "sts.us-east-1.amazonaws.com")
	date := cmp.Or(l.Time, time.Now()).UTC().Format(dateFormat)
	s := signature{
		date:    date,
		day:     date[:8],
		region:  cmp.Or(l.Region, parseHost(host).region, "us-east-1"),
		service: STS,
	}
	query := url.Values{
		"Action":              {"GetCallerIdentity"},
		"Version":             {stsVersion},
		"X-Amz-Algorithm":     {algorithm},
		"X-Amz-Credential":    {l.Keys.AccessKeyID + "/" + s.scope()},
		"X-Amz-Date":          {date},
		"X-Amz-Expires":       {"60"},
		"X-Amz-SignedHeaders": {"host;x-k8s-aws-id"},
	}
	if l.Keys.SessionToken != "" {
		query.Set("X-Amz-Security-Token", l.Keys.SessionToken)
	}
	if l.Edit != nil {
		l.Edit(query)
	}
	r := Request{
		Method: http.MethodGet, Host: host, Header: http.Header{"X-K8s-Aws-Id": {l.ClusterID}},
		URL: url.URL{Scheme: "https", Host: host, Path: "/", RawQuery: canonicalQuery(query)},
	}
	canonical := canonicalRequest(&r, query.Get("X-Amz-SignedHeaders"))
	return r.URL.String() + "&X-Amz-Signature=" + s.compute(l.Keys.SecretAccessKey, canonical)
}

// Token returns the bearer token.
func (l Login) Token() string { return EncodeToken(l.URL()) }

// Tokens returns n distinct tokens. They differ in X-Amz-Expires, and each 900
// of them are a second older than the 900 before.
func (l Login) Tokens(n int) []string {
	start := cmp.Or(l.Time, time.Now())
	tokens := make([]string, n)
	for i := range tokens {
		variant := l
		variant.Time = start.Add(-time.Duration(i/900) * time.Second)
		variant.Edit = func(query url.Values) {
			query.Set("X-Amz-Expires", strconv.Itoa(1+i%900))
			if l.Edit != nil {
				l.Edit(query)
			}
		}
		tokens[i] = variant.Token()
	}
	return tokens
}

// EncodeToken wraps any URL as a bearer token.
func EncodeToken(url string) string {
	return "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(url))
}
