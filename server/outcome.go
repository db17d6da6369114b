package server

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/mapper"
	"github.com/awsiamauthenticator/aws-iam-authenticator/token"
)

// The values of the result label.
const (
	resultSuccess     = "success"
	resultMalformed   = "malformed_request"
	resultInvalid     = "invalid_token"
	resultSTSError    = "sts_error"
	resultThrottled   = "sts_throttling"
	resultUnknownUser = "uknown_user" // sic: dashboards select the original's spelling
	resultUnavailable = "unavailable"
)

// An outcome is how a review ends. No refusal has the status 200, and a passing
// fault is a 503, which kube-apiserver neither caches nor retries.
type outcome struct {
	status  int
	result  string
	level   slog.Level
	message string // for the log
	phrase  string // for the caller, who learns no more than this
}

func outcomeOf(err error) outcome {
	denied := func(status int, result, phrase string) outcome {
		return outcome{status, result, slog.LevelWarn, "access denied", phrase}
	}
	switch bad, isMalformed := errors.AsType[*malformed](err); {
	case err == nil:
		return outcome{http.StatusOK, resultSuccess, slog.LevelInfo, "access granted", ""}
	case isMalformed && bad.status == http.StatusMethodNotAllowed:
		return outcome{bad.status, resultMalformed, slog.LevelError, "unexpected request method", bad.text}
	case isMalformed:
		return outcome{bad.status, resultMalformed, slog.LevelError, "could not parse request body", bad.text}
	case errors.Is(err, token.ErrNoPrefix): // kube-apiserver sends us every token that nobody else took
		return outcome{http.StatusForbidden, resultInvalid, slog.LevelDebug, "access denied", "not an AWS IAM token"}
	case errors.Is(err, token.ErrInvalid):
		return denied(http.StatusForbidden, resultInvalid, "the token is malformed, out of date, over the limit of 16 KiB or not for STS in this partition")
	case errors.Is(err, token.ErrRefused):
		return denied(http.StatusForbidden, resultSTSError, "STS did not vouch for the token")
	case errors.Is(err, token.ErrThrottled):
		return denied(http.StatusTooManyRequests, resultThrottled, "STS is throttling")
	case errors.Is(err, token.ErrUnavailable):
		return denied(http.StatusServiceUnavailable, resultSTSError, "STS is unavailable")
	case errors.Is(err, token.ErrBusy), errors.Is(err, errTooManyReviews):
		return denied(http.StatusServiceUnavailable, resultUnavailable, "too many reviews in flight: the limit is 1,024, of which 960 may wait for STS")
	case errors.Is(err, mapper.ErrNotLoaded):
		return denied(http.StatusServiceUnavailable, resultUnavailable, "the mappings have not loaded yet")
	case errors.Is(err, context.Canceled):
		return denied(http.StatusServiceUnavailable, resultUnavailable, "the caller hung up")
	case errors.Is(err, errEC2):
		return denied(http.StatusServiceUnavailable, resultUnavailable, "EC2 is unavailable")
	}
	return denied(http.StatusForbidden, resultUnknownUser, "the identity is not mapped to a user")
}

// A reply is a TokenReview. It has no status.audiences: echoing the request's
// would make the token good for any audience.
type reply struct {
	typeMeta
	Metadata struct{} `json:"metadata"`
	Spec     struct{} `json:"spec"`
	Status   struct {
		Authenticated bool     `json:"authenticated,omitempty"`
		User          userInfo `json:"user"`
		Error         string   `json:"error,omitempty"`
	} `json:"status"`
}

type userInfo struct {
	Username string   `json:"username,omitempty"`
	UID      string   `json:"uid,omitempty"`
	Groups   []string `json:"groups,omitempty"`
	Extra    *extra   `json:"extra,omitempty"`
}

type extra struct {
	AccessKeyID          [1]string `json:"accessKeyId"`
	ARN                  [1]string `json:"arn"`
	CanonicalARN         [1]string `json:"canonicalArn"`
	PrincipalID          [1]string `json:"principalId"`
	SessionName          [1]string `json:"sessionName"`
	QualifiedPrincipalID [1]string `json:"sigs.k8s.io/aws-iam-authenticator/principalId"`
}

// conclude turns the end of a review into its log line, metric and reply.
func (s *Server) conclude(w http.ResponseWriter, v *review, err error, start time.Time) {
	o, id := outcomeOf(err), &v.identity
	answer := reply{typeMeta: v.version}
	attrs := make([]slog.Attr, 0, 9)
	if id.ARN != "" && !v.scrubbed {
		attrs = append(attrs, slog.String("arn", id.CanonicalARN))
	}
	if err == nil {
		answer.Status.Authenticated, answer.Status.User = true, v.userInfo(v.user.Username)
		clientOf(v.request).promote()
		username, groups := v.scrub(v.user.Username), make([]string, len(v.user.Groups))
		for i, group := range v.user.Groups {
			groups[i] = v.scrub(group)
		}
		uid := answer.Status.User.UID
		if v.scrubbed {
			uid = v.userInfo(username).UID
		}
		attrs = append(attrs, slog.String("username", username), slog.String("uid", uid), slog.Any("groups", groups),
			slog.String("stsendpoint", id.STSEndpoint), slog.String("rule", v.scrub(v.user.Rule.Origin)))
	} else {
		answer.Status.Error = o.phrase
		attrs = append(attrs, slog.String("error", v.scrub(err.Error())))
	}
	s.logReview(v, o.level, o.message, attrs...)
	s.stats.reviews[o.result].Observe(time.Since(start).Seconds())

	if o.result == resultMalformed {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, o.phrase, o.status)
		return
	}
	w.Header().Set("Content-Type", "application/json; charset=UTF-8")
	w.WriteHeader(o.status)
	_ = json.NewEncoder(w).Encode(&answer) // it fails only if the caller has gone
}

func (v *review) userInfo(username string) userInfo {
	id, user := &v.identity, userInfo{Username: username, Groups: v.user.Groups}
	if v.scrubbed {
		user.UID = "aws-iam-authenticator:administrative:" + username
		return user
	}
	user.UID = "aws-iam-authenticator:" + id.AccountID + ":" + id.UserID
	user.Extra = &extra{
		AccessKeyID: [1]string{id.AccessKeyID}, ARN: [1]string{id.ARN}, CanonicalARN: [1]string{id.CanonicalARN},
		PrincipalID: [1]string{id.UserID}, SessionName: [1]string{id.SessionName}, QualifiedPrincipalID: [1]string{id.UserID},
	}
	return user
}

// scrub makes text fit for the log of a scrubbed account's review. It drops
// each word that holds the account or a key, so an ARN goes whole, however a
// rule spells it.
func (v *review) scrub(text string) string {
	if !v.scrubbed {
		return text
	}
	words := strings.Split(text, " ")
	for i, word := range words {
		for _, secret := range []string{v.identity.AccountID, v.identity.AccessKeyID, v.identity.UserID} {
			if strings.Contains(strings.ToLower(word), strings.ToLower(secret)) {
				words[i] = "[scrubbed]"
			}
		}
	}
	return strings.Join(words, " ")
}

func (s *Server) logReview(v *review, level slog.Level, message string, attrs ...slog.Attr) {
	r := v.request
	method := r.Method[:min(len(r.Method), 16)] // the caller chooses it
	var all [9]slog.Attr
	s.log.LogAttrs(r.Context(), level, message, append(append(all[:0], attrs...),
		slog.String("client", r.RemoteAddr), slog.String("method", method), slog.String("path", r.URL.Path))...)
}
