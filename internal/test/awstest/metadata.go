package awstest

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	containerPath  = "/container-credentials"
	imdsTokenPath  = "/latest/api/token"
	imdsRolesPath  = "/latest/meta-data/iam/security-credentials/"
	imdsTTLHeader  = "X-Aws-Ec2-Metadata-Token-Ttl-Seconds"
	imdsInstanceID = "i-0123456789abcdef0"
)

// ContainerConfig sets up the container credentials endpoint.
type ContainerConfig struct {
	// Keys are what it hands out. Zero means that it answers 404.
	Keys Keys
	// Authorization is the header that callers must send, if any.
	Authorization string
}

// SetContainer replaces the container endpoint's settings.
func (a *AWS) SetContainer(config ContainerConfig) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.container = config
}

// ContainerURL is a value for AWS_CONTAINER_CREDENTIALS_FULL_URI.
func (a *AWS) ContainerURL() string { return a.URL + containerPath }

func (a *AWS) serveContainer(c *call) reply {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case c.Header.Get("Authorization") != a.container.Authorization:
		return c.refuse(403, "AccessDenied", "The authorization token is not valid.")
	case c.Method != http.MethodGet, a.container.Keys.AccessKeyID == "":
		return c.refuse(404, "NotFound", "No credentials are here.")
	}
	return jsonReply(200, credentialsDocument(a.container.Keys))
}

// IMDSConfig sets up instance metadata. At zero it speaks both versions and
// answers 404 for the region and the role.
type IMDSConfig struct {
	Region string
	// Keys are those of the instance role, which is listed as "instance-role".
	Keys Keys
	// V1Only answers the token request with 404. V2Only requires a token.
	V1Only, V2Only bool
	// PutStatus, if set, is the answer to the token request.
	PutStatus int
}

// SetIMDS replaces the metadata settings and voids the tokens given out so far.
func (a *AWS) SetIMDS(config IMDSConfig) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.imds = config
	clear(a.imdsTokens)
}

func (a *AWS) serveIMDS(c *call) reply {
	a.mu.Lock()
	defer a.mu.Unlock()
	if c.URL.Path == imdsTokenPath {
		return a.grantIMDSToken(c)
	}
	config := a.imds
	token := c.Header.Get("X-Aws-Ec2-Metadata-Token")
	if (config.V2Only || token != "" && !config.V1Only) && !c.now.Before(a.imdsTokens[token]) {
		return statusReply(401)
	}
	hasRole, hasRegion := config.Keys.AccessKeyID != "", config.Region != ""
	switch path := strings.TrimSuffix(c.URL.Path, "/"); {
	case c.Method != http.MethodGet:
		return statusReply(405)
	case hasRole && path+"/" == imdsRolesPath:
		return textReply(200, "instance-role")
	case hasRole && path == imdsRolesPath+"instance-role":
		doc := credentialsDocument(config.Keys)
		doc["Code"], doc["Type"], doc["LastUpdated"] = "Success", "AWS-HMAC", c.now.UTC().Format(time.RFC3339)
		return jsonReply(200, doc)
	case hasRegion && path == "/latest/meta-data/placement/region":
		return textReply(200, config.Region)
	case hasRegion && path == "/latest/meta-data/placement/availability-zone":
		return textReply(200, config.Region+"a")
	case hasRegion && path == "/latest/dynamic/instance-identity/document":
		return jsonReply(200, object{
			"region": config.Region, "availabilityZone": config.Region + "a",
			"accountId": config.Keys.Account, "instanceId": imdsInstanceID, "version": "2017-09-30",
		})
	}
	return statusReply(404)
}

// grantIMDSToken needs a.mu held.
func (a *AWS) grantIMDSToken(c *call) reply {
	ttl, _ := strconv.Atoi(c.Header.Get(imdsTTLHeader))
	switch {
	case a.imds.PutStatus != 0:
		return statusReply(a.imds.PutStatus)
	case a.imds.V1Only:
		return statusReply(404)
	case c.Method != http.MethodPut:
		return statusReply(405)
	case ttl < 1 || ttl > 21600:
		return statusReply(400)
	}
	token := newSecret()
	a.imdsTokens[token] = c.now.Add(time.Duration(ttl) * time.Second)
	rep := textReply(200, token)
	rep.header.Set(imdsTTLHeader, strconv.Itoa(ttl))
	return rep
}

func statusReply(status int) reply { return textReply(status, http.StatusText(status)) }

func credentialsDocument(k Keys) object {
	doc := object{"AccessKeyId": k.AccessKeyID, "SecretAccessKey": k.SecretAccessKey, "Token": k.SessionToken}
	if !k.Expires.IsZero() {
		doc["Expiration"] = k.Expires.UTC().Format(time.RFC3339)
	}
	return doc
}
