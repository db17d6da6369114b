package credentials

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/api"
)

// A loginToken is the file that `aws login` leaves.
type loginToken struct {
	AccessToken struct {
		jsonKeys
		ExpiresAt timestamp
	}
	ClientID, RefreshToken string
	DPoPKey                string // made anew at each login, and kept through renewals
}

func (t loginToken) end() (time.Time, error) {
	if t.AccessToken.AccessKeyID == "" || t.AccessToken.ExpiresAt.time.IsZero() || t.ClientID == "" || t.RefreshToken == "" || t.DPoPKey == "" {
		return time.Time{}, errors.New("lacks accessToken, clientId, refreshToken or dpopKey")
	}
	return t.AccessToken.ExpiresAt.time, nil
}

func (s *Session) consoleLogin(p profile) *hop {
	file := fmt.Sprintf("%x.json", sha256.Sum256([]byte(p.Get("login_session"))))
	path := inHome(".aws", "login", "cache", file)
	if dir := env("AWS_LOGIN_CACHE_DIRECTORY"); dir != "" {
		path = filepath.Join(dir, file)
	}
	name := "the console login in " + p.String()
	return s.remote(source{
		name: name,
		key:  func() string { return digest("login", p.digest(), path) },
		login: func() string {
			token, _, _ := readLogin[loginToken](path) // fetch reports what is wrong
			return token.DPoPKey
		},
		fetch: func(ctx context.Context) (grant, error) {
			token, err := currentLogin(ctx, s.log, path, 0o600, s.renewLogin)
			if err != nil {
				return grant{}, fmt.Errorf("%s: %w; run `aws login %s`", name, err, p.flag())
			}
			return grant{Credentials: token.AccessToken.until(token.AccessToken.ExpiresAt.time), login: token.DPoPKey}, nil
		},
	})
}

func (s *Session) renewLogin(ctx context.Context, old loginToken) (fields, error) {
	const path = "/v1/token"
	signin, err := s.regionalClient(ctx, "signin")
	if err != nil {
		return nil, err
	}
	// A proof is good for one request only.
	signin.BeforeAttempt = func(context.Context) error {
		proof, err := dpopProof(old.DPoPKey, signin.Endpoint+path)
		signin.Header = http.Header{"Dpop": {proof}}
		return err
	}
	var reply struct {
		AccessToken  jsonKeys
		RefreshToken string
		ExpiresIn    int32
	}
	err = callJSON(ctx, signin, api.Request{Path: path, Secrets: []string{old.RefreshToken}}, map[string]string{
		"grantType": "refresh_token", "refreshToken": old.RefreshToken, "clientId": old.ClientID,
	}, &reply)
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		switch refusal.Code {
		case "USER_CREDENTIALS_CHANGED":
			err = fmt.Errorf("%w; your password has changed", err)
		case "INSUFFICIENT_PERMISSIONS":
			err = fmt.Errorf("%w; you need the permission signin:CreateOAuth2Token", err)
		}
	}
	keys := reply.AccessToken
	if err == nil && (keys.AccessKeyID == "" || keys.SecretAccessKey == "" || keys.SessionToken == "") {
		err = errors.New("the reply has no credentials")
	}
	return fields{
		"accessToken.accessKeyId":     keys.AccessKeyID,
		"accessToken.secretAccessKey": keys.SecretAccessKey,
		"accessToken.sessionToken":    keys.SessionToken,
		"accessToken.expiresAt":       inSeconds(reply.ExpiresIn),
		"refreshToken":                reply.RefreshToken,
	}, err
}

// dpopProof shows that the sender of a POST to url holds the login's key
// (RFC 9449). Every number in it is padded to 32 bytes, as RFC 7518 asks.
func dpopProof(keyPEM, url string) (string, error) {
	var key *ecdsa.PrivateKey
	if block, _ := pem.Decode([]byte(keyPEM)); block != nil {
		key, _ = x509.ParseECPrivateKey(block.Bytes)
	}
	if key == nil || key.Curve != elliptic.P256() {
		return "", errors.New("its dpopKey is not a P-256 key in PEM")
	}
	point, err := key.PublicKey.Bytes() // 4, then x and y
	if err != nil {
		return "", err
	}
	id := make([]byte, 16)
	rand.Read(id)
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // a version 4 UUID
	quotedURL, _ := json.Marshal(url)

	encode := base64.RawURLEncoding.EncodeToString
	header := fmt.Appendf(nil, `{"typ":"dpop+jwt","alg":"ES256","jwk":{"kty":"EC","crv":"P-256","x":"%s","y":"%s"}}`, encode(point[1:33]), encode(point[33:]))
	claims := fmt.Appendf(nil, `{"jti":"%x-%x-%x-%x-%x","htm":"POST","htu":%s,"iat":%d}`, id[:4], id[4:6], id[6:8], id[8:10], id[10:], quotedURL, time.Now().Unix())
	signed := encode(header) + "." + encode(claims)
	sum := sha256.Sum256([]byte(signed))
	r, s, err := ecdsa.Sign(rand.Reader, key, sum[:])
	if err != nil {
		return "", err
	}
	return signed + "." + encode(append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...)), nil
}
