package awstest

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"
)

// post sends a form, signed in the header.
func post(t *testing.T, a *AWS, keys Keys, service, form string) (int, string) {
	t.Helper()
	date := time.Now().UTC().Format(dateFormat)
	s := signature{date: date, day: date[:8], region: "us-east-1", service: service}
	r := newRequest("POST", "https://"+service+".us-east-1.amazonaws.com/", form,
		"Content-Type", "application/x-www-form-urlencoded", "X-Amz-Date", date, "X-Amz-Security-Token",
		keys.SessionToken)
	canonical := canonicalRequest(&Request{Method: r.Method, Host: r.Host, Header: r.Header, Body: []byte(form)},
		"host;x-amz-date")
	r.Header.Set("Authorization", fmt.Sprintf("%s Credential=%s/%s, SignedHeaders=host;x-amz-date, Signature=%s",
		algorithm, keys.AccessKeyID, s.scope(), s.compute(keys.SecretAccessKey, canonical)))
	return send(t, a, r)
}

func TestAssumeRole(t *testing.T) {
	a := New()
	const roles = "arn:aws:iam::111122223333:role/"
	user, session := a.User(admin), a.Session(deploy, "ci", time.Hour)
	a.AddRole(Role{ARN: deploy, MaxDuration: 2 * time.Hour, WebToken: "web-token"})
	a.AddRole(Role{ARN: roles + "chained", Trust: []string{deploy}})
	a.AddRole(Role{ARN: roles + "partner", ExternalID: "id"})
	a.AddRole(Role{ARN: roles + "mfa", MFASerial: "serial-number", MFACode: "123456"})
	const assume = "AssumeRole&RoleSessionName=me&RoleArn=" + roles
	const web = "AssumeRoleWithWebIdentity&RoleSessionName=me&RoleArn=" + deploy
	for _, c := range []struct {
		keys   Keys
		action string
		status int
		want   string
	}{
		{keys: user, action: "GetCallerIdentity", status: 200, want: "<Arn>" + admin + "</Arn>"},
		{
			keys:   user,
			action: assume + "ci/deploy&DurationSeconds=7200",
			status: 200,
			want:   "<Arn>arn:aws:sts::111122223333:assumed-role/deploy/me</Arn>",
		},
		{keys: user, action: assume + "ci/deploy&DurationSeconds=7201", status: 400, want: "MaxSessionDuration"},
		{keys: user, action: assume + "ci/deploy&DurationSeconds=899", status: 400, want: "ValidationError"},
		{keys: session, action: assume + "ci/deploy&DurationSeconds=7200", status: 400, want: "role chaining"},
		{keys: user, action: assume + "deploy", status: 403, want: "AccessDenied"},
		{keys: user, action: "AssumeRole&RoleSessionName=a+b&RoleArn=" + deploy, status: 400, want: "RoleSessionName"},
		{keys: user, action: assume + "chained", status: 403, want: "AccessDenied"},
		{keys: session, action: assume + "chained", status: 200, want: "assumed-role/chained/me"},
		{keys: user, action: assume + "partner", status: 403, want: "AccessDenied"},
		{keys: user, action: assume + "partner&ExternalId=id", status: 200, want: "assumed-role/partner/me"},
		{keys: user, action: assume + "mfa", status: 403, want: "AccessDenied"},
		{
			keys:   user,
			action: assume + "mfa&SerialNumber=serial-number&TokenCode=000000",
			status: 403,
			want:   "MultiFactor",
		},
		{
			keys:   user,
			action: assume + "mfa&SerialNumber=serial-number&TokenCode=123456",
			status: 200,
			want:   "assumed-role/mfa/me",
		},
		{keys: Keys{}, action: web + "&WebIdentityToken=web-token", status: 200, want: "assumed-role/deploy/me"},
		{keys: Keys{}, action: web + "&WebIdentityToken=other", status: 400, want: "InvalidIdentityToken"},
	} {
		status, body := post(t, a, c.keys, STS, "Version=2011-06-15&Action="+c.action)
		expect(t, status, body, c.status, c.want)
	}
}

func TestDescribeInstances(t *testing.T) {
	a := New()
	keys, one, two := a.User(admin), NumberedInstance(1), NumberedInstance(2)
	a.AddInstances(one, two)
	const filter = "&Filter.1.Name=instance-id&Filter.1.Value.1="
	tooMany := filter + one.ID
	for i := 2; i <= 201; i++ {
		tooMany += fmt.Sprintf("&Filter.1.Value.%d=i-%08d", i, i)
	}
	a.SetPageSize(1)
	for _, c := range []struct {
		params string
		status int
		want   string
	}{
		{params: "&InstanceId.1=" + two.ID, status: 200, want: two.PrivateDNSName},
		{
			params: "&InstanceId.1=" + two.ID + "&InstanceId.2=i-00000000",
			status: 400,
			want:   "InvalidInstanceID.NotFound",
		},
		{params: "&InstanceId.1=node", status: 400, want: "InvalidInstanceID.Malformed"},
		{params: filter + "i-00000000&Filter.1.Value.2=" + two.ID, status: 200, want: two.PrivateDNSName},
		{params: filter + "i-00000000", status: 200, want: "<reservationSet></reservationSet>"},
		{params: filter + "i-*", status: 200, want: "<nextToken>after+/=" + one.ID},
		{params: filter + "i-*&NextToken=" + escape("after+/="+one.ID), status: 200, want: two.PrivateDNSName},
		{params: tooMany, status: 400, want: "FilterLimitExceeded"},
	} {
		status, body := post(t, a, keys, EC2, "Action=DescribeInstances&Version=2016-11-15"+c.params)
		expect(t, status, body, c.status, c.want)
	}
}

func TestSSO(t *testing.T) {
	a := New()
	login := a.AddSSOLogin(SSOLogin{
		Region:        "eu-west-1",
		Account:       "111122223333",
		PermissionSet: "Dev",
		Expires:       time.Now(),
	})
	portal := func(region, role, token string) (int, string) {
		return send(t, a,
			newRequest("GET",
				"https://portal.sso."+region+".amazonaws.com"+ssoPath+"?account_id=111122223333&role_name="+role,
				"", "x-amz-sso_bearer_token", token))
	}
	refresh := func() (int, string) {
		body := object{
			"clientId":     login.ClientID,
			"clientSecret": login.ClientSecret,
			"refreshToken": login.RefreshToken,
			"grantType":    "refresh_token",
		}
		return send(t, a, newRequest("POST", "https://oidc.eu-west-1.amazonaws.com/token", string(body.encode())))
	}
	status, body := portal("eu-west-1", "Dev", login.AccessToken)
	expect(t, status, body, 401, "invalid")
	_, body = refresh()
	token := regexp.MustCompile(`"accessToken":"(.*?)"`).FindStringSubmatch(body)[1]
	status, body = refresh()
	expect(t, status, body, 400, "invalid_grant")
	status, body = portal("eu-west-1", "Dev", token)
	expect(t, status, body, 200, `"accessKeyId":"ASIA`)
	status, body = portal("eu-west-1", "Admin", token)
	expect(t, status, body, 403, "No access")
	status, body = portal("us-east-1", "Dev", token)
	expect(t, status, body, 401, "invalid")
}

func TestSigninChecksTheProof(t *testing.T) {
	const target = "https://us-east-1.signin.aws.amazon.com/v1/token"
	encode := base64.RawURLEncoding.EncodeToString
	a := New()
	login := a.AddConsoleLogin(admin, 0)
	block, _ := pem.Decode([]byte(login.DPoPKey))
	key := must(x509.ParseECPrivateKey(block.Bytes))
	point := must(key.PublicKey.Bytes())
	for _, c := range []struct {
		signer *ecdsa.PrivateKey
		x      []byte
		htu    string
		status int
		want   string
	}{
		{signer: key, x: point[2:33], htu: target, status: 400, want: "32 bytes each"},
		{signer: newKey(), x: point[1:33], htu: target, status: 400, want: "wrong signature"},
		{signer: key, x: point[1:33], htu: target + "/other", status: 400, want: "another request"},
		{signer: key, x: point[1:33], htu: target, status: 200, want: `"accessKeyId":"ASIA`},
		{signer: key, x: point[1:33], htu: target, status: 401, want: "TOKEN_EXPIRED"},
	} {
		header := object{
			"typ": "dpop+jwt",
			"alg": "ES256",
			"jwk": object{"kty": "EC", "crv": "P-256", "x": encode(c.x), "y": encode(point[33:])},
		}
		claims := object{
			"jti": "00000000-0000-4000-8000-000000000000",
			"htm": "POST",
			"htu": c.htu,
			"iat": time.Now().Unix(),
		}
		signed := encode(header.encode()) + "." + encode(claims.encode())
		digest := sha256.Sum256([]byte(signed))
		r, s, err := ecdsa.Sign(rand.Reader, c.signer, digest[:])
		if err != nil {
			t.Fatal(err)
		}
		proof := signed + "." + encode(append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...))
		request := object{"clientId": login.ClientID, "refreshToken": login.RefreshToken, "grantType": "refresh_token"}
		status, body := send(t, a, newRequest("POST", target, string(request.encode()), "DPoP", proof))
		expect(t, status, body, c.status, c.want)
	}
}

func TestContainerAndMetadata(t *testing.T) {
	a := New()
	keys := a.Session(deploy, "ci", time.Hour)
	check := func(r *http.Request, wantStatus int, want string) string {
		t.Helper()
		status, body := send(t, a, r)
		expect(t, status, body, wantStatus, want)
		return strings.TrimSpace(body)
	}
	a.SetContainer(ContainerConfig{Keys: keys, Authorization: "pod"})
	check(newRequest("GET", a.ContainerURL(), ""), 403, "AccessDenied")
	check(newRequest("GET", a.ContainerURL(), "", "Authorization", "pod"), 200, keys.AccessKeyID)

	const region, tokenHeader = "/latest/meta-data/placement/region", "X-Aws-Ec2-Metadata-Token"
	put := func() *http.Request { return newRequest("PUT", a.URL+imdsTokenPath, "", imdsTTLHeader, "300") }
	check(newRequest("GET", a.URL+imdsRolesPath, ""), 404, "")
	a.SetIMDS(IMDSConfig{Region: "eu-west-1", Keys: keys, V2Only: true})
	check(newRequest("GET", a.URL+region, ""), 401, "")
	check(newRequest("PUT", a.URL+imdsTokenPath, ""), 400, "")
	token := check(put(), 200, Secret)
	check(newRequest("GET", a.URL+region, "", tokenHeader, token), 200, "eu-west-1")
	check(newRequest("GET", a.URL+"/latest/dynamic/instance-identity/document", "", tokenHeader, token), 200,
		`"region":"eu-west-1"`)

	a.SetIMDS(IMDSConfig{Keys: keys, V1Only: true})
	check(put(), 404, "")
	role := check(newRequest("GET", a.URL+imdsRolesPath, ""), 200, "role")
	check(newRequest("GET", a.URL+imdsRolesPath+role, ""), 200, keys.AccessKeyID)
	a.SetIMDS(IMDSConfig{PutStatus: 403})
	check(put(), 403, "")
}
