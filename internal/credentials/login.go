package credentials

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/awsapi"
	"github.com/awsiamauthenticator/aws-iam-authenticator/sigv4"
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

func (s *Session) consoleLogin(p profile) *hop {
	sum := sha256.Sum256([]byte(p.Get("login_session")))
	path := filepath.Join(cmp.Or(env("AWS_LOGIN_CACHE_DIRECTORY"), inHome(".aws", "login", "cache")), hex.EncodeToString(sum[:])+".json")
	name := "the console login in " + p.String()
	return s.remote(source{
		name: name,
		key:  func() string { return digest("login", p.digest(), path) },
		login: func() string {
			var token loginToken
			_, _ = readCLIFile(path, &token) // fetch reports what is wrong
			return token.DPoPKey
		},
		fetch: func(ctx context.Context) (grant, error) {
			g, err := s.readLogin(ctx, path)
			if err != nil {
				err = fmt.Errorf("%s: %w; run `aws login %s`", name, err, p.flag())
			}
			return g, err
		},
	})
}

// readLogin reads the saved credentials, and renews them if they are about to
// expire.
func (s *Session) readLogin(ctx context.Context, path string) (grant, error) {
	var token loginToken
	file, err := readCLIFile(path, &token)
	if err != nil {
		return grant{}, err
	}
	saved := grant{Credentials: token.AccessToken.until(token.AccessToken.ExpiresAt.time), login: token.DPoPKey}
	if saved.AccessKeyID == "" || saved.Expires.IsZero() || token.ClientID == "" || token.RefreshToken == "" || token.DPoPKey == "" {
		return grant{}, fmt.Errorf("%s lacks accessToken, clientId, refreshToken or dpopKey", path)
	}
	if time.Until(saved.Expires) > renewEarly {
		return saved, nil
	}
	keys, err := s.renewLogin(ctx, file, token)
	if err == nil {
		return grant{Credentials: keys, login: token.DPoPKey}, nil
	}
	if saved.usable() {
		return saved, nil
	}
	if refusal, ok := errors.AsType[*awsapi.Error](err); ok {
		switch refusal.Code {
		case "USER_CREDENTIALS_CHANGED":
			err = fmt.Errorf("%w; your password has changed", err)
		case "INSUFFICIENT_PERMISSIONS":
			err = fmt.Errorf("%w; you need the permission signin:CreateOAuth2Token", err)
		}
	}
	return grant{}, fmt.Errorf("the login has expired and could not be renewed: %w", err)
}

func (s *Session) renewLogin(ctx context.Context, file cliFile, old loginToken) (sigv4.Credentials, error) {
	const path = "/v1/token"
	signin, err := s.regionalClient(ctx, "signin")
	if err != nil {
		return sigv4.Credentials{}, err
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
	err = callJSON(ctx, signin, awsapi.Request{Path: path, Secrets: []string{old.RefreshToken}}, map[string]string{
		"grantType": "refresh_token", "refreshToken": old.RefreshToken, "clientId": old.ClientID,
	}, &reply)
	if err != nil {
		return sigv4.Credentials{}, err
	}
	keys := reply.AccessToken.until(inSeconds(reply.ExpiresIn))
	if keys.AccessKeyID == "" || keys.SecretAccessKey == "" || keys.SessionToken == "" {
		return sigv4.Credentials{}, errors.New("the reply has no credentials")
	}
	file.update(s.log, map[string]string{
		"accessToken.accessKeyId":     keys.AccessKeyID,
		"accessToken.secretAccessKey": keys.SecretAccessKey,
		"accessToken.sessionToken":    keys.SessionToken,
		"accessToken.expiresAt":       keys.Expires.Format(time.RFC3339),
		"refreshToken":                reply.RefreshToken,
	})
	return keys, nil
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
