//go:build linux

package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

// binarySize measures the file as it is given, so both must be stripped already.
type binarySize struct{}

func (binarySize) measure(t *trial) (sample, error) {
	info, err := os.Stat(t.path)
	if err != nil {
		return nil, err
	}
	return sample{fileSize: float64(info.Size())}, nil
}

// tokenRuns times the token command from its start to its exit.
type tokenRuns struct{ cachedRole bool }

func (w tokenRuns) measure(t *trial) (sample, error) {
	const runs = 20
	command := harness.Command{Path: t.path, Args: []string{"token", "-i", clusterID}, Env: t.env, Dir: t.dir}
	signer := ":user/bench"
	if w.cachedRole {
		role := t.aws.AddRole(awstest.Role{ARN: roleARN("Admin")})
		command.Args = append(command.Args, "--role", role.ARN, "--cache")
		signer = ":assumed-role/Admin/"
	}
	t.aws.Inject(awstest.Fault{Service: awstest.STS, Latency: 30 * time.Millisecond})

	var times []float64
	var results []harness.Result
	for i := range 1 + runs {
		start := time.Now()
		result, err := command.Run()
		if err != nil {
			return nil, err
		}
		times = append(times, time.Since(start).Seconds())
		results = append(results, result)
		if i == 0 { // it only warms the caches
			times = nil
			t.aws.ResetCounts()
		}
	}
	s := sample{elapsed: median(times), awsCalls: float64(t.aws.Calls("")) / runs}
	t.aws.ClearFaults()
	for _, result := range results {
		if err := checkToken(t.aws, result, signer); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// checkToken asks STS whether the command printed a token whose ARN holds signer.
func checkToken(aws *awstest.AWS, result harness.Result, signer string) error {
	var credential struct{ Status struct{ Token string } }
	if result.Code != 0 || json.Unmarshal([]byte(result.Stdout), &credential) != nil {
		return fmt.Errorf("no token: %v", result)
	}
	url, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(credential.Status.Token, "k8s-aws-v1."))
	if err != nil {
		return fmt.Errorf("decoding the token: %w", err)
	}
	request, err := http.NewRequest(http.MethodGet, string(url), nil)
	if err != nil {
		return err
	}
	request.Header.Set("X-K8s-Aws-Id", clusterID)
	reply, err := aws.RoundTrip(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err == nil && (reply.StatusCode != http.StatusOK || !strings.Contains(string(body), signer)) {
		err = fmt.Errorf("STS does not take the token for one of %s: %s", signer, body)
	}
	return err
}
