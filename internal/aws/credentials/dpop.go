package credentials

import (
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
	"time"
)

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
	id[6] = id[6]&0x0f | 0x40 // the UUID's version, 4
	id[8] = id[8]&0x3f | 0x80 // and its variant
	quotedURL, _ := json.Marshal(url)

	encode := base64.RawURLEncoding.EncodeToString
	header := fmt.Appendf(nil, `{"typ":"dpop+jwt","alg":"ES256","jwk":{"kty":"EC","crv":"P-256","x":"%s","y":"%s"}}`,
		encode(point[1:33]), encode(point[33:]))
	claims := fmt.Appendf(nil, `{"jti":"%x-%x-%x-%x-%x","htm":"POST","htu":%s,"iat":%d}`,
		id[:4], id[4:6], id[6:8], id[8:10], id[10:], quotedURL, time.Now().Unix())
	signed := encode(header) + "." + encode(claims)
	sum := sha256.Sum256([]byte(signed))
	r, s, err := ecdsa.Sign(rand.Reader, key, sum[:])
	if err != nil {
		return "", err
	}
	signature := append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...)
	return signed + "." + encode(signature), nil
}
