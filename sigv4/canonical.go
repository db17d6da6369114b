package sigv4

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/ascii"
)

func canonicalRequest(req *http.Request, query, headers, names string, body []byte) string {
	method := cmp.Or(req.Method, http.MethodGet)
	return strings.Join([]string{method, canonicalPath(req.URL), query, headers, names, hexSHA256(body)}, "\n")
}

// canonicalPath cleans and escapes the path as it is sent, so that an escape
// in it is escaped a second time.
func canonicalPath(u *url.URL) string {
	sent, _, _ := strings.Cut(u.RequestURI(), "?")
	clean := path.Clean("/" + sent)
	if clean != "/" && strings.HasSuffix(sent, "/") {
		clean += "/"
	}
	return strings.ReplaceAll(escape(clean), "%2F", "/")
}

// canonicalQuery sorts by escaped name and then by escaped value.
func canonicalQuery(query url.Values) string {
	var pairs [][2]string
	for name, values := range query {
		for _, value := range values {
			pairs = append(pairs, [2]string{escape(name), escape(value)})
		}
	}
	slices.SortFunc(pairs, func(a, b [2]string) int { return slices.Compare(a[:], b[:]) })
	parts := make([]string, len(pairs))
	for i, p := range pairs {
		parts[i] = p[0] + "=" + p[1]
	}
	return strings.Join(parts, "&")
}

// canonicalHeaders returns the list of signed names and the block of headers.
func canonicalHeaders(req *http.Request) (names, block string) {
	signed := map[string][]string{"host": {cmp.Or(req.Host, req.URL.Host)}}
	for _, key := range slices.Sorted(maps.Keys(req.Header)) {
		name := ascii.Lower(key)
		if name == "host" || name == "authorization" || name == "user-agent" {
			continue
		}
		for _, value := range req.Header[key] {
			words := strings.FieldsFunc(value, func(r rune) bool { return r == ' ' || r == '\t' })
			signed[name] = append(signed[name], strings.Join(words, " "))
		}
	}
	sorted := slices.Sorted(maps.Keys(signed))
	for _, name := range sorted {
		block += name + ":" + strings.Join(signed[name], ",") + "\n"
	}
	return strings.Join(sorted, ";"), block
}

// escape leaves only the unreserved characters of RFC 3986.
func escape(s string) string {
	return strings.ReplaceAll(url.QueryEscape(s), "+", "%20")
}
