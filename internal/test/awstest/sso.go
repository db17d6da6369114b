package awstest

import (
	"cmp"
	"crypto/rand"
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	ssoPath  = "/federation/credentials"
	oidcPath = "/token"
)

// An SSOLogin is what "aws sso login" leaves behind.
type SSOLogin struct {
	StartURL string
	// Region is the only one that accepts the login.
	Region string
	// Account and PermissionSet name the one role that it may use. Its sessions
	// are assumed-role/AWSReservedSSO_PERMISSIONSET_0123456789abcdef/sso-user.
	Account, PermissionSet string
	// Expires is when the access token expires. Zero means in an hour.
	Expires time.Time
	// NoExpiration makes the portal leave out when the role's credentials expire.
	NoExpiration bool

	// AddSSOLogin fills these. Each refresh replaces both tokens.
	AccessToken, RefreshToken, ClientID, ClientSecret string
}

// AddSSOLogin makes the portal and OIDC accept a login, and returns it complete.
func (a *AWS) AddSSOLogin(l SSOLogin) SSOLogin {
	l.Expires = cmp.Or(l.Expires, time.Now().Add(time.Hour))
	l.AccessToken, l.RefreshToken, l.ClientID, l.ClientSecret = newSecret(), newSecret(), rand.Text(), newSecret()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ssoLogins = append(a.ssoLogins, new(l))
	return l
}

// WriteCache writes the AWS CLI's cache file under a home directory and returns
// its path. An empty sessionName gives the legacy form, which cannot refresh.
func (l SSOLogin) WriteCache(home, sessionName string) (string, error) {
	cache := object{
		"startUrl": l.StartURL, "region": l.Region,
		"accessToken": l.AccessToken, "expiresAt": l.Expires.UTC().Format(time.RFC3339),
	}
	if sessionName != "" {
		cache["refreshToken"], cache["clientId"], cache["clientSecret"] = l.RefreshToken, l.ClientID, l.ClientSecret
		cache["registrationExpiresAt"] = time.Now().AddDate(0, 0, 90).UTC().Format(time.RFC3339)
	}
	name := fmt.Sprintf("%x.json", sha1.Sum([]byte(cmp.Or(sessionName, l.StartURL))))
	return writeCache(filepath.Join(home, ".aws", "sso", "cache", name), cache)
}

func writeCache(path string, cache object) (string, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, os.WriteFile(path, cache.encode(), 0o600)
}

// findSSOLogin needs a.mu held.
func (a *AWS) findSSOLogin(c *call, match func(*SSOLogin) bool) *SSOLogin {
	i := slices.IndexFunc(a.ssoLogins, match)
	if i < 0 || c.endpoint.region != "" && c.endpoint.region != a.ssoLogins[i].Region {
		return nil
	}
	return a.ssoLogins[i]
}

func (a *AWS) serveSSO(c *call) reply {
	if !c.is(http.MethodGet, ssoPath) {
		return c.refuse(404, "ResourceNotFoundException", "No such operation")
	}
	var login SSOLogin
	bearer := c.Header.Get("X-Amz-Sso_bearer_token")
	a.mu.Lock()
	found := a.findSSOLogin(c, func(l *SSOLogin) bool { return l.AccessToken == bearer })
	if found != nil {
		login = *found
	}
	a.mu.Unlock()
	if !c.now.Before(login.Expires) {
		return c.refuse(401, "UnauthorizedException", "Session token not found or invalid")
	}
	if c.Params.Get("account_id") != login.Account || c.Params.Get("role_name") != login.PermissionSet {
		return c.refuse(403, "ForbiddenException", "No access")
	}
	role := fmt.Sprintf("arn:%s:iam::%s:role/AWSReservedSSO_%s_0123456789abcdef",
		partitionOf(login.Region), login.Account, login.PermissionSet)
	k := a.session(role, "sso-user", c.now.Add(time.Hour))
	keys := object{"accessKeyId": k.AccessKeyID, "secretAccessKey": k.SecretAccessKey, "sessionToken": k.SessionToken}
	if !login.NoExpiration {
		keys["expiration"] = k.Expires.UnixMilli()
	}
	return jsonReply(200, object{"roleCredentials": keys})
}

// parseRefresh reads the body that OIDC and sign-in share. It reports false for
// anything but a refresh. A map keeps the names' letter case significant.
func parseRefresh(c *call, path string) (map[string]string, bool) {
	var fields map[string]string
	ok := c.is(http.MethodPost, path) && json.Unmarshal(c.Body, &fields) == nil
	return fields, ok && fields["grantType"] == "refresh_token"
}

func (a *AWS) serveOIDC(c *call) reply {
	fields, ok := parseRefresh(c, oidcPath)
	if !ok {
		return oidcError(400, "InvalidRequestException", "invalid_request", "Invalid request")
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	l := a.findSSOLogin(c, func(l *SSOLogin) bool {
		return l.ClientID == fields["clientId"] && l.ClientSecret == fields["clientSecret"]
	})
	if l == nil {
		return oidcError(401, "InvalidClientException", "invalid_client", "Invalid client")
	}
	if l.RefreshToken != fields["refreshToken"] {
		return oidcError(400, "InvalidGrantException", "invalid_grant", "Invalid refresh token provided")
	}
	l.AccessToken, l.RefreshToken, l.Expires = newSecret(), newSecret(), c.now.Add(time.Hour)
	return jsonReply(200, object{
		"accessToken": l.AccessToken, "tokenType": "Bearer", "expiresIn": 3600, "refreshToken": l.RefreshToken,
	})
}

func oidcError(status int, exception, code, description string) reply {
	return typedError(status, exception, object{"error": code, "error_description": description})
}
