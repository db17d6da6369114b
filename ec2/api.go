package ec2

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/api"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/arn"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/credentials"
)

// attemptTimeout leaves a batch time to try again after a dead connection.
const attemptTimeout = 6 * time.Second

// A client makes the DescribeInstances calls, within the rate limit.
type client struct {
	config  Config
	limiter *limiter
	calls   atomic.Uint64
	client  *api.Client // nil until it has credentials; only the collector touches it

	mu        sync.Mutex
	responses map[Response]uint64
}

// prepaidKey is the context key of a *bool, which is true until a batch has
// spent the token that ready took for it.
type prepaidKey struct{}

// ready returns when a request can go out at once: it has credentials and a
// token. A failure costs a token too, which paces the tries at a broken source.
func (a *client) ready() (*api.Client, error) {
	ctx, cancel := context.WithTimeout(context.Background(), stepTimeout)
	defer cancel()
	err := a.connect(ctx)
	if limited := a.limiter.wait(ctx); err == nil {
		err = limited
	}
	return a.client, err
}

func (a *client) connect(ctx context.Context) error {
	if a.client != nil {
		_, err := a.client.Credentials(ctx)
		return err
	}
	options := credentials.Options{Region: a.config.Region, RoleARN: a.config.RoleARN, Transport: a.config.Transport, Logger: a.config.Logger}
	if source := a.config.SourceARN; source != "" && options.RoleARN != "" {
		account := arn.AccountOf(source)
		if account == "" {
			return fmt.Errorf("the source ARN %q is not an ARN with an account ID; correct sourceARN", source)
		}
		options.RoleHeader = http.Header{"X-Amz-Source-Arn": {source}, "X-Amz-Source-Account": {account}}
	}
	session, err := credentials.Load(options)
	if err != nil {
		return err
	}
	client, err := session.Client(ctx, "ec2")
	if err == nil {
		_, err = client.Credentials(ctx)
	}
	if err != nil {
		session.Close()
		return err
	}
	client.Timeout, client.BeforeAttempt = attemptTimeout, a.beforeAttempt
	client.AfterAttempt = func(status int) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.responses[Response{Region: client.Region, Status: status}]++
	}
	a.client = client
	return nil
}

func (a *client) beforeAttempt(ctx context.Context) error {
	if prepaid := ctx.Value(prepaidKey{}).(*bool); *prepaid {
		*prepaid = false
	} else if err := a.limiter.wait(ctx); err != nil {
		return err
	}
	a.calls.Add(1)
	return nil
}

// withoutMessage keeps AWS's code and request ID and drops its own words, since
// these errors go to the server's log.
func withoutMessage(err error) error {
	if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Message != "" {
		return errors.New(strings.Replace(err.Error(), ": "+refusal.Message, "", 1))
	}
	return err
}

// describe returns the names of the instances that EC2 lists, "" for those that
// have none. With an error, it returns what the pages before it held.
func (a *client) describe(client *api.Client, ids []string) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(context.WithValue(context.Background(), prepaidKey{}, new(true)), stepTimeout)
	defer cancel()
	// A filter passes over an unknown ID, where InstanceId.N fails the whole
	// call. But it also passes over hidden managed instances, unless asked.
	const managed = "IncludeManagedResources"
	form := url.Values{"Action": {"DescribeInstances"}, "Version": {"2016-11-15"}, "Filter.1.Name": {"instance-id"}, managed: {"true"}}
	for i, id := range ids {
		form.Set("Filter.1.Value."+strconv.Itoa(i+1), id)
	}
	names := map[string]string{}
	for {
		var page struct {
			Instances []struct {
				ID    string `xml:"instanceId"`
				Name  string `xml:"privateDnsName"`
				State string `xml:"instanceState>name"`
			} `xml:"reservationSet>item>instancesSet>item"`
			Next string `xml:"nextToken"`
		}
		err := client.Query(ctx, form, &page)
		if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Code == "UnknownParameter" && form.Has(managed) {
			form.Del(managed) // new parameters reach some partitions late
			continue
		}
		if err != nil {
			return names, err
		}
		for _, instance := range page.Instances {
			if instance.State == "terminated" {
				instance.Name = "" // another instance may have its address by now
			}
			names[instance.ID] = instance.Name
		}
		if page.Next == "" {
			return names, nil
		}
		form.Set("NextToken", page.Next)
	}
}
