package harness

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// A Review is the server's answer to a TokenReview.
type Review struct {
	// Code and Body are the HTTP status and the reply as it came.
	Code int    `json:"-"`
	Body string `json:"-"`

	Authenticated bool
	Error         string
	User          struct {
		Username, UID string
		Groups        []string
		Extra         map[string][]string
	}
}

// Review asks the server about a token, as kube-apiserver does.
func (s *Server) Review(token string) (Review, error) {
	quoted, err := json.Marshal(token)
	if err != nil {
		return Review{}, err
	}
	const format = `{"apiVersion":"authentication.k8s.io/v1","kind":"TokenReview","spec":{"token":%s}}`
	return s.Post(fmt.Sprintf(format, quoted))
}

// Post sends any body to the webhook. Only a 200 reply has to be JSON.
func (s *Server) Post(body string) (Review, error) {
	code, text, err := readReply(s.Client.Post(s.URL+"/authenticate", "application/json", strings.NewReader(body)))
	if err != nil {
		return Review{}, err
	}
	reply := struct{ Status Review }{Status: Review{Code: code, Body: text}}
	if err := json.Unmarshal([]byte(text), &reply); err != nil && code == http.StatusOK {
		return reply.Status, fmt.Errorf("reading the TokenReview: %w", err)
	}
	return reply.Status, nil
}
