package awstest

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	stsVersion   = "2011-06-15"
	stsNamespace = "https://sts.amazonaws.com/doc/2011-06-15/"
)

// roleParams are the constraints of the two AssumeRole actions.
var roleParams = []struct {
	name     string
	required bool
	pattern  *regexp.Regexp
}{
	{name: "RoleArn", required: true, pattern: regexp.MustCompile(`^arn:[\w-]+:iam::\d{12}:role/.+$`)},
	{name: "RoleSessionName", required: true, pattern: regexp.MustCompile(`^[\w+=,.@-]{2,64}$`)},
	{name: "ExternalId", pattern: regexp.MustCompile(`^[\w+=,.@:/-]{2,}$`)},
	{name: "SerialNumber", pattern: regexp.MustCompile(`^[\w+=/:,.@-]{9,256}$`)},
	{name: "TokenCode", pattern: regexp.MustCompile(`^\d{6}$`)},
	{name: "DurationSeconds", pattern: regexp.MustCompile(`^\d{1,9}$`)},
}

func (a *AWS) serveSTS(c *call) reply {
	if c.Params.Get("Version") != stsVersion {
		return c.refuse(400, "InvalidAction",
			"Could not find operation "+c.Action+" for version "+c.Params.Get("Version"))
	}
	if c.Action == "AssumeRoleWithWebIdentity" {
		return a.assumeRoleWithWebIdentity(c)
	}
	caller, refusal := a.authenticate(c)
	switch {
	case refusal != nil:
		return *refusal
	case c.Action == "AssumeRole":
		return a.assumeRole(c, caller)
	case c.Action != "GetCallerIdentity":
		return c.refuse(400, "InvalidAction", "Could not find operation "+c.Action+" for version "+stsVersion)
	case c.wantsJSON():
		return jsonReply(200, object{"GetCallerIdentityResponse": object{
			"GetCallerIdentityResult": object{"Account": caller.Account, "Arn": caller.ARN, "UserId": caller.UserID},
			"ResponseMetadata":        object{"RequestId": c.id},
		}})
	}
	return stsResult(c,
		xmlf("<Arn>%s</Arn><UserId>%s</UserId><Account>%s</Account>", caller.ARN, caller.UserID, caller.Account))
}

func (a *AWS) assumeRole(c *call, caller Keys) reply {
	duration, err := checkRoleParams(c)
	if err != nil {
		return c.refuse(400, "ValidationError", err.Error())
	}
	arn := c.Params.Get("RoleArn")
	role, _ := a.role(arn)
	serial := c.Params.Get("SerialNumber")
	switch {
	case role.ARN != arn, !role.trusts(caller),
		role.ExternalID != "" && role.ExternalID != c.Params.Get("ExternalId"),
		role.MFASerial != "" && serial == "":
		return c.refuse(403, "AccessDenied",
			"User: "+caller.ARN+" is not authorized to perform: sts:AssumeRole on resource: "+arn)
	case role.MFASerial != "" && (serial != role.MFASerial || c.Params.Get("TokenCode") != role.MFACode):
		return c.refuse(403, "AccessDenied", "MultiFactorAuthentication failed with invalid MFA one time pass code.")
	case duration > time.Hour && strings.Contains(caller.ARN, ":assumed-role/"):
		return c.refuse(400, "ValidationError",
			"The requested DurationSeconds exceeds the 1 hour session limit for roles assumed by role chaining.")
	}
	return a.grantSession(c, role, duration, "")
}

func (a *AWS) assumeRoleWithWebIdentity(c *call) reply {
	duration, err := checkRoleParams(c)
	if err != nil {
		return c.refuse(400, "ValidationError", err.Error())
	}
	arn, token := c.Params.Get("RoleArn"), c.Params.Get("WebIdentityToken")
	role, _ := a.role(arn)
	switch {
	case len(token) < 4 || len(token) > 20000:
		return c.refuse(400, "ValidationError", "Value at 'WebIdentityToken' must have a length of 4 to 20000")
	case role.ARN != arn, role.WebToken == "",
		c.endpoint.partition != "" && c.endpoint.partition != parseARN(arn).partition:
		return c.refuse(403, "AccessDenied", "Not authorized to perform sts:AssumeRoleWithWebIdentity")
	case strings.TrimSpace(token) != strings.TrimSpace(role.WebToken): // the SDKs send a file's last newline too
		return c.refuse(400, "InvalidIdentityToken", "The web identity token could not be verified.")
	}
	return a.grantSession(c, role, duration,
		"<SubjectFromWebIdentityToken>system:serviceaccount:default:default</SubjectFromWebIdentityToken>"+
			"<Audience>sts.amazonaws.com</Audience><Provider>oidc.example.com</Provider>")
}

// checkRoleParams returns the duration of the session that is asked for.
func checkRoleParams(c *call) (time.Duration, error) {
	for _, p := range roleParams {
		if value := c.Params.Get(p.name); (p.required || c.Params.Has(p.name)) && !p.pattern.MatchString(value) {
			return 0, fmt.Errorf("1 validation error detected: Value '%s' at '%s' failed to satisfy constraint: %s",
				value, p.name, p.pattern)
		}
	}
	if !c.Params.Has("DurationSeconds") {
		return time.Hour, nil
	}
	seconds, _ := strconv.Atoi(c.Params.Get("DurationSeconds"))
	if seconds < 900 || seconds > 43200 {
		return 0, fmt.Errorf("1 validation error detected: Value '%d' at 'DurationSeconds' "+
			"failed to satisfy constraint: 900 to 43200", seconds)
	}
	return time.Duration(seconds) * time.Second, nil
}

func (a *AWS) grantSession(c *call, role Role, duration time.Duration, moreXML string) reply {
	if duration > role.MaxDuration {
		return c.refuse(400, "ValidationError",
			"The requested DurationSeconds exceeds the MaxSessionDuration set for this role.")
	}
	k := a.session(role.ARN, c.Params.Get("RoleSessionName"), c.now.Add(duration))
	return stsResult(c, moreXML+xmlf(`
    <AssumedRoleUser><AssumedRoleId>%s</AssumedRoleId><Arn>%s</Arn></AssumedRoleUser>
    <Credentials>
      <AccessKeyId>%s</AccessKeyId>
      <SecretAccessKey>%s</SecretAccessKey>
      <SessionToken>%s</SessionToken>
      <Expiration>%s</Expiration>
    </Credentials>
  `, k.UserID, k.ARN, k.AccessKeyID, k.SecretAccessKey, k.SessionToken, k.Expires.Format(time.RFC3339)))
}

func stsResult(c *call, result string) reply {
	return xmlReply(200, fmt.Sprintf(`<%[1]sResponse xmlns="`+stsNamespace+`">
  <%[1]sResult>%[2]s</%[1]sResult>
  <ResponseMetadata><RequestId>%[3]s</RequestId></ResponseMetadata>
</%[1]sResponse>
`, c.Action, result, c.id))
}
