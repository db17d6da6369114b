package awstest

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"math/big"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	signinPath     = "/v1/token"
	signinClientID = "arn:aws:signin:::devtools/same-device"
)

var uuid = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// A ConsoleLogin is what "aws login" leaves behind.
type ConsoleLogin struct {
	// Keys.ARN is the profile's login_session.
	Keys Keys
	// Region, if set, is saved as signInRegion.
	Region string
	// RefreshToken works once. DPoPKey is PEM.
	ClientID, RefreshToken, DPoPKey string
}

type console struct {
	arn, refreshToken string
	region            string // the only one that renews the login; empty means any
	key               *ecdsa.PublicKey
	usedProofs        map[string]bool
}

// AddConsoleLogin returns a login of an identity, whose keys are good for ttl
// from now. The x coordinate of its DPoP key begins with a zero byte, so a
// client that does not pad it always fails.
func (a *AWS) AddConsoleLogin(arn string, ttl time.Duration) ConsoleLogin {
	return a.AddConsoleLoginIn("", arn, ttl)
}

// AddConsoleLoginIn is AddConsoleLogin for a login that only one region renews.
func (a *AWS) AddConsoleLoginIn(region, arn string, ttl time.Duration) ConsoleLogin {
	key := newKey()
	for must(key.PublicKey.Bytes())[1] != 0 {
		key = newKey()
	}
	block := &pem.Block{Type: "EC PRIVATE KEY", Bytes: must(x509.MarshalECPrivateKey(key))}
	l := ConsoleLogin{
		Keys:         a.temporary(arn, "", time.Now().Add(ttl)),
		Region:       region,
		ClientID:     signinClientID,
		RefreshToken: newSecret(),
		DPoPKey:      string(pem.EncodeToMemory(block)),
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.consoles = append(a.consoles, &console{
		arn:          arn,
		refreshToken: l.RefreshToken,
		region:       region,
		key:          &key.PublicKey,
		usedProofs:   map[string]bool{},
	})
	return l
}

// WriteCache writes the AWS CLI's cache file under a home directory and returns
// its path.
func (l ConsoleLogin) WriteCache(home string) (string, error) {
	k := l.Keys
	cache := object{
		"accessToken": object{
			"accessKeyId": k.AccessKeyID, "secretAccessKey": k.SecretAccessKey, "sessionToken": k.SessionToken,
			"accountId": k.Account, "expiresAt": k.Expires.Format(time.RFC3339),
		},
		"tokenType": "aws_sigv4", "clientId": l.ClientID, "refreshToken": l.RefreshToken,
		"idToken": "header.claims.signature", "dpopKey": l.DPoPKey,
	}
	if l.Region != "" {
		cache["signInRegion"] = l.Region
	}
	return writeCache(filepath.Join(home, ".aws", "login", "cache", hexSHA256([]byte(k.ARN))+".json"), cache)
}

func (a *AWS) serveSignin(c *call) reply {
	fields, ok := parseRefresh(c, signinPath)
	if !ok || fields["clientId"] != signinClientID {
		return invalidSignin("Invalid request")
	}
	next := newSecret()
	arn, refusal := a.redeem(c, fields["refreshToken"], next)
	if refusal != nil {
		return *refusal
	}
	k := a.temporary(arn, "", c.now.Add(900*time.Second))
	return jsonReply(200, object{
		"accessToken": object{
			"accessKeyId": k.AccessKeyID, "secretAccessKey": k.SecretAccessKey, "sessionToken": k.SessionToken,
		},
		"tokenType": "aws_sigv4", "expiresIn": 900, "refreshToken": next,
	})
}

func invalidSignin(message string) reply {
	return typedError(400, "ValidationException", object{"error": "INVALID_REQUEST", "message": message})
}

// redeem swaps a refresh token for the next and returns whose it is.
func (a *AWS) redeem(c *call, token, next string) (string, *reply) {
	a.mu.Lock()
	defer a.mu.Unlock()
	i := slices.IndexFunc(a.consoles, func(s *console) bool { return s.refreshToken == token })
	if i < 0 {
		body := object{"error": "TOKEN_EXPIRED", "message": "The refresh token has expired."}
		return "", new(typedError(401, "AccessDeniedException", body))
	}
	s := a.consoles[i]
	if s.region != "" && c.endpoint.region != "" && s.region != c.endpoint.region {
		return "", new(invalidSignin("The refresh token is from another region"))
	}
	if err := s.checkProof(c); err != nil {
		return "", new(invalidSignin("DPoP proof: " + err.Error()))
	}
	s.refreshToken = next
	return s.arn, nil
}

// checkProof verifies the DPoP header as RFC 9449, section 4.3, asks.
func (s *console) checkProof(c *call) error {
	var header struct {
		Typ, Alg string
		JWK      struct{ Kty, Crv, X, Y, D string }
	}
	var claims struct {
		JTI, HTM, HTU string
		IAT           int64
	}
	decode := func(text string) []byte {
		data, err := base64.RawURLEncoding.Strict().DecodeString(text)
		if err != nil {
			return nil
		}
		return data
	}
	parts := strings.Split(c.Header.Get("Dpop"), ".")
	if len(parts) != 3 || json.Unmarshal(decode(parts[0]), &header) != nil ||
		json.Unmarshal(decode(parts[1]), &claims) != nil {
		return errors.New("not a JWT")
	}
	scheme := "https"
	if isLoopback(hostname(c.Host)) && c.URL.Scheme != "https" {
		scheme = "http"
	}
	jwk, point := header.JWK, must(s.key.Bytes())
	digest, sig := sha256.Sum256([]byte(parts[0]+"."+parts[1])), decode(parts[2])
	switch {
	case header.Typ != "dpop+jwt", header.Alg != "ES256", jwk.Kty != "EC", jwk.Crv != "P-256", jwk.D != "":
		return errors.New("wrong header")
	case !bytes.Equal(decode(jwk.X), point[1:33]), !bytes.Equal(decode(jwk.Y), point[33:]):
		return errors.New("x and y are not the login's key, at 32 bytes each")
	case len(sig) != 64,
		!ecdsa.Verify(s.key, digest[:], new(big.Int).SetBytes(sig[:32]), new(big.Int).SetBytes(sig[32:])):
		return errors.New("wrong signature")
	case claims.HTM != c.Method, claims.HTU != scheme+"://"+c.Host+c.URL.Path:
		return errors.New("made for another request")
	case c.now.Sub(time.Unix(claims.IAT, 0)).Abs() > 5*time.Minute:
		return errors.New("iat is not now")
	case !uuid.MatchString(claims.JTI), s.usedProofs[claims.JTI]:
		return errors.New("jti is not a new UUID")
	}
	s.usedProofs[claims.JTI] = true
	return nil
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

// must is for operations on keys of our own making, which cannot fail.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
