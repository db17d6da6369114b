package server

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/mapper"
	"github.com/awsiamauthenticator/aws-iam-authenticator/token"
)

const (
	maxBodySize = 64 << 10
	maxReviews  = 1024
	// placePatience lets reviews that the verifier has ended to make way leave
	// their places, so that a burst is not refused in that moment.
	placePatience = 500 * time.Millisecond
)

// A review is one request to /authenticate, and what we have learnt of it.
type review struct {
	request  *http.Request
	version  typeMeta
	identity token.Identity // zero until STS has vouched
	scrubbed bool
	user     mapper.User
}

type typeMeta struct {
	Kind       string `json:"kind,omitempty"`
	APIVersion string `json:"apiVersion,omitempty"`
}

// A malformed is a request that cannot be reviewed. Its text is always our own.
type malformed struct {
	status int
	text   string
}

func (m *malformed) Error() string { return m.text }

var errTooManyReviews = errors.New("the limit of 1,024 reviews in flight is reached")

func (s *Server) serveReview(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	v := &review{request: r}
	bearer, err := v.read()
	if err == nil {
		err = s.authenticate(r.Context(), v, bearer)
	}
	s.conclude(w, v, err, start)
}

// read returns the token of a TokenReview.
func (v *review) read() (string, error) {
	r := v.request
	if r.Method != http.MethodPost {
		return "", &malformed{http.StatusMethodNotAllowed, "expected POST"}
	}
	// net/http enforces the limit too, but with 4 KiB to spare.
	if headerSize(r) > maxHeaderSize {
		return "", &malformed{http.StatusRequestHeaderFieldsTooLarge, "the request headers are larger than the limit of 16 KiB"}
	}
	var body []byte
	var err error
	if 0 <= r.ContentLength && r.ContentLength <= usualBodySize {
		body = make([]byte, r.ContentLength) // growing a buffer would triple the garbage
		_, err = io.ReadFull(r.Body, body)
	} else if r.ContentLength <= maxBodySize {
		body, err = io.ReadAll(io.LimitReader(r.Body, maxBodySize+1))
	}
	if r.ContentLength > maxBodySize || len(body) > maxBodySize {
		return "", &malformed{http.StatusRequestEntityTooLarge, "the request body is larger than the limit of 64 KiB"}
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return "", &malformed{http.StatusBadRequest, "the request body did not arrive within the limit of 5 seconds"}
	}
	var decoded struct {
		typeMeta
		Spec struct{ Token string }
	}
	// Like the original, we let direct callers leave out kind and apiVersion.
	if err != nil || json.Unmarshal(body, &decoded) != nil || decoded.Kind != "" && decoded.Kind != "TokenReview" ||
		!slices.Contains([]string{"authentication.k8s.io/v1", "authentication.k8s.io/v1beta1", ""}, decoded.APIVersion) {
		return "", &malformed{http.StatusBadRequest, "expected a request body to be a TokenReview of authentication.k8s.io/v1 or v1beta1"}
	}
	v.version = decoded.typeMeta
	return decoded.Spec.Token, nil
}

// authenticate fills in v's identity and user. It takes a place only now that
// the request has been read, so that slow clients hold none.
func (s *Server) authenticate(ctx context.Context, v *review, bearer string) error {
	if !s.takePlace() {
		return errTooManyReviews
	}
	defer func() { <-s.places }()
	id, err := s.verifier.Verify(ctx, bearer)
	if err != nil {
		return err
	}
	v.identity, v.scrubbed = id, slices.Contains(s.scrubbed, id.AccountID)
	if !v.scrubbed {
		s.logReview(v, slog.LevelInfo, "STS response",
			slog.String("accesskeyid", id.AccessKeyID), slog.String("arn", id.ARN), slog.String("accountid", id.AccountID),
			slog.String("userid", id.UserID), slog.String("session", id.SessionName), slog.String("stsendpoint", id.STSEndpoint))
	}
	v.user, err = s.mapper.Map(ctx, mapper.Identity{ARN: id.ARN, UserID: id.UserID, SessionName: id.SessionName, AccessKeyID: id.AccessKeyID})
	return err
}

func (s *Server) takePlace() bool {
	select {
	case s.places <- struct{}{}:
		return true // without the cost of a timer
	default:
	}
	select {
	case s.places <- struct{}{}:
		return true
	case <-time.After(placePatience):
		return false
	}
}
