package token_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/token"
)

const (
	replyAccount = "111122223333"
	replyUser    = "arn:aws:iam::111122223333:user/ops/al"
	replySession = "arn:aws:sts::111122223333:assumed-role/Admin/al@x"
)

// identityReply has STS answer with these values, whoever signed.
func identityReply(account, arn, userID string) awstest.Fault {
	const format = `{"GetCallerIdentityResponse":{"GetCallerIdentityResult":{"Account":%q,"Arn":%q,"UserId":%q}}}`
	return awstest.Fault{Body: fmt.Appendf(nil, format, account, arn, userID)}
}

func TestVerifyGivesTheIdentity(t *testing.T) {
	const root, federated = "arn:aws:iam::111122223333:root", "arn:aws:sts::111122223333:federated-user/al"
	for userID, want := range map[string]token.Identity{
		"AROAX:al@x":      {ARN: replySession, CanonicalARN: adminRole, UserID: "AROAX", SessionName: "al@x"},
		"AIDAX":           {ARN: replyUser, CanonicalARN: replyUser, UserID: "AIDAX"},
		"111122223333":    {ARN: root, CanonicalARN: root, UserID: "111122223333"},
		"111122223333:al": {ARN: federated, CanonicalARN: federated, UserID: "111122223333:al"},
	} {
		v, aws, login := newVerifier(t, token.VerifierConfig{})
		aws.Inject(identityReply(replyAccount, want.ARN, userID))
		want.AccountID = replyAccount
		want.AccessKeyID = login.Keys.AccessKeyID
		want.STSEndpoint = eastHost
		got, err := v.Verify(t.Context(), login.Token())
		if got != want || err != nil {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestVerifyWhenSTSFails(t *testing.T) {
	// expect checks the error, which may be nil, and how often STS is asked.
	expect := func(name string, fault awstest.Fault, calls int, kind error, text string) {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				attempts, start := 0, time.Now()
				v, aws, login := newVerifier(t, token.VerifierConfig{OnAttempt: func(a token.Attempt) {
					attempts++
					if a.Throttled != (kind == token.ErrThrottled) {
						t.Errorf("the hook got %+v", a)
					}
				}})
				aws.Inject(fault)
				id, err := v.Verify(t.Context(), login.Token())
				if kind != nil {
					wantError(t, err, kind, text)
				}
				if (kind == nil) != (id != token.Identity{}) {
					t.Errorf("got %+v, %v", id, err)
				}
				took := time.Since(start)
				if aws.Calls("") != calls || attempts != calls || took > 10*time.Second {
					t.Errorf("%d calls and %d attempts in %v, want %d", aws.Calls(""), attempts, took, calls)
				}
			})
		})
	}
	refused := func(name string, fault awstest.Fault, text string) { expect(name, fault, 1, token.ErrRefused, text) }
	identity := identityReply(replyAccount, replyUser, "A").Body
	padded := func(size int) awstest.Fault { return awstest.Fault{Body: fmt.Appendf(nil, "%*s", size, identity)} }

	expect("one 5xx", awstest.Fault{Status: 500, Times: 1}, 2, nil, "")
	expect("one drop", awstest.Fault{Drop: true, Times: 1}, 2, nil, "")
	expect("slow", awstest.Fault{Latency: 9 * time.Second}, 1, nil, "")
	expect("largest reply", padded(64<<10), 1, nil, "")

	expect("throttled", awstest.Fault{Throttle: true}, 1, token.ErrThrottled, "Throttling")
	expect("bare 429", awstest.Fault{Status: 429, Body: []byte("slow down")}, 1, token.ErrThrottled, "429")
	expect("over the limit", awstest.Fault{Code: "RequestLimitExceeded"}, 1, token.ErrThrottled, "quota")

	expect("5xx", awstest.Fault{Status: 503}, 2, token.ErrUnavailable, "503")
	expect("drops", awstest.Fault{Drop: true}, 2, token.ErrUnavailable, "could not reach "+eastHost)
	expect("stalled", awstest.Fault{Stall: true}, 1, token.ErrUnavailable, "10s")
	expect("slow 5xx", awstest.Fault{Latency: 6 * time.Second, Status: 500}, 2, token.ErrUnavailable, "10s")

	refused("bad signature", awstest.Fault{Status: 403, Code: "SignatureDoesNotMatch", Message: awstest.Secret},
		"wrong cluster ID?")
	refused("expired", awstest.Fault{Status: 403, Code: "ExpiredToken"}, "have expired")
	refused("unknown key", awstest.Fault{Status: 403, Code: "InvalidClientTokenId"},
		"403 InvalidClientTokenId (request ID 0000")
	refused("clock", awstest.Fault{Skew: 20 * time.Minute}, "clock is off")
	secrets := fmt.Appendf(nil, `{"Error":{"Code":"%s/1"},"RequestId":%[1]q}`, awstest.Secret)
	refused("secret in the code", awstest.Fault{Status: 403, Body: secrets}, "403 Forbidden")
	refused("redirect", awstest.Fault{Redirect: "https://sts.amazonaws.com/"}, "not followed")
	refused("identity in a 202", awstest.Fault{Status: 202, Body: identity}, "202")
	refused("reply too large", padded(64<<10+1), "64 KiB")
	refused("not JSON", awstest.Fault{Body: []byte("<html>")}, "not the JSON")
	refused("empty JSON", awstest.Fault{Body: []byte("{}")}, "no ARN")

	refused("bare role", identityReply(replyAccount, adminRole, "A"), "no ARN")
	refused("ARN with a region", identityReply(replyAccount, "arn:aws:iam:us-east-1:111122223333:user/u", "A"),
		"no ARN")
	refused("ARN on two lines", identityReply(replyAccount, replyUser+"\nx", "A"), "no ARN")
	refused("other account", identityReply("444455556666", replyUser, "A"), "account")
	refused("short account", identityReply("1", "arn:aws:iam::1:user/u", "A"), "account")
	refused("other partition", identityReply(replyAccount, "arn:aws-cn:iam::111122223333:user/u", "A"), "partition")
	for _, userID := range []string{"", "AIDA X", "AIDAX\n", "AIDAé"} {
		refused("user "+userID, identityReply(replyAccount, replyUser, userID), "UserId")
	}
	for _, userID := range []string{"AROAX", "AROAX:", ":al", "AROAX:al:x", "AROAX:al\n", "AROA X:al"} {
		refused("session "+userID, identityReply(replyAccount, replySession, userID), "UserId")
	}
}
