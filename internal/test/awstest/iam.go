package awstest

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	iamVersion   = "2010-05-08"
	iamNamespace = "https://iam.amazonaws.com/doc/2010-05-08/"
)

// iamHosts are the hosts of IAM that AWS's endpoints.json lists.
var iamHosts = map[string]endpoint{
	"iam.amazonaws.com":                  {service: IAM, region: "us-east-1", partition: "aws"},
	"iam-fips.amazonaws.com":             {service: IAM, region: "us-east-1", partition: "aws"},
	"iam.global.api.aws":                 {service: IAM, region: "us-east-1", partition: "aws"},
	"iam.us-gov.amazonaws.com":           {service: IAM, region: "us-gov-west-1", partition: "aws-us-gov"},
	"iam.cn-north-1.amazonaws.com.cn":    {service: IAM, region: "cn-north-1", partition: "aws-cn"},
	"iam.eusc-de-east-1.amazonaws.eu":    {service: IAM, region: "eusc-de-east-1", partition: "aws-eusc"},
	"iam.us-iso-east-1.c2s.ic.gov":       {service: IAM, region: "us-iso-east-1", partition: "aws-iso"},
	"iam.us-isob-east-1.sc2s.sgov.gov":   {service: IAM, region: "us-isob-east-1", partition: "aws-iso-b"},
	"iam.eu-isoe-west-1.cloud.adc-e.uk":  {service: IAM, region: "eu-isoe-west-1", partition: "aws-iso-e"},
	"iam.us-isof-south-1.csp.hci.ic.gov": {service: IAM, region: "us-isof-south-1", partition: "aws-iso-f"},
}

var iamName = regexp.MustCompile(`^[\w+=,.@-]{1,128}$`)

// An IAMUser is a user as IAM describes it. IAM does not know a user merely
// because [AWS.User] has made keys for it.
type IAMUser struct {
	ARN string
	// ID is the principal ID. Empty means the one that [AWS.User] gives the ARN.
	ID string
	// Groups are the ARNs of its groups.
	Groups []string
}

// An InstanceProfile passes a role to instances.
type InstanceProfile struct {
	ARN string
	// ID is empty for the one that EC2 gives for an [Instance] with this Profile.
	ID string
	// Role is the ARN of the role in it, or empty for none. It need not have been added.
	Role string
}

// An iamKey finds a user or a profile: by account and name, in any letter case.
type iamKey struct{ account, name string }

func iamKeyOf(arn string) iamKey {
	p := parseARN(arn)
	return iamKey{account: p.account, name: strings.ToLower(p.name())}
}

func profileID(arn string) string { return stableID("AIPA", arn) }

// AddIAMUser creates a user, or replaces the one of that name in its account.
func (a *AWS) AddIAMUser(u IAMUser) {
	u.ID = cmp.Or(u.ID, userID(u.ARN))
	a.mu.Lock()
	defer a.mu.Unlock()
	a.users[iamKeyOf(u.ARN)] = u
}

// RemoveIAMUser makes IAM forget a user. STS still accepts its keys.
func (a *AWS) RemoveIAMUser(arn string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.users, iamKeyOf(arn))
}

// AddProfile creates a profile, or replaces the one of that name in its account.
func (a *AWS) AddProfile(p InstanceProfile) {
	p.ID = cmp.Or(p.ID, profileID(p.ARN))
	a.mu.Lock()
	defer a.mu.Unlock()
	a.profiles[iamKeyOf(p.ARN)] = p
}

// serveIAM searches the account of whoever signed the request.
func (a *AWS) serveIAM(c *call) reply {
	caller, refusal := a.authenticate(c)
	if refusal != nil {
		return *refusal
	}
	parameter := map[string]string{
		"GetUser": "UserName", "ListGroupsForUser": "UserName", "GetInstanceProfile": "InstanceProfileName",
	}[c.Action]
	if parameter == "" || c.Params.Get("Version") != iamVersion {
		return c.refuse(400, "InvalidAction", "Could not find operation "+c.Action+" for version "+iamVersion)
	}
	name := c.Params.Get(parameter)
	if c.Action == "GetUser" && !c.Params.Has(parameter) {
		name = parseARN(caller.ARN).name()
	}
	if !iamName.MatchString(name) {
		return c.refuse(400, "ValidationError", "The specified value for "+parameter+" is invalid.")
	}

	key := iamKey{account: caller.Account, name: strings.ToLower(name)}
	a.mu.Lock()
	user, isUser := a.users[key]
	profile, isProfile := a.profiles[key]
	pageSize := a.pageSize
	a.mu.Unlock()
	switch {
	case c.Action == "GetUser" && isUser:
		return iamResult(c, "<User>"+entityXML("User", user.ARN, user.ID)+"</User>")
	case c.Action == "ListGroupsForUser" && isUser:
		return groupsReply(c, user.Groups, pageSize)
	case c.Action == "GetInstanceProfile" && isProfile:
		return a.profileReply(c, profile)
	}
	return c.refuse(404, "NoSuchEntity", "The entity with name "+name+" cannot be found.")
}

// groupsReply gives one page of groups. If pages are capped, the first is empty.
func groupsReply(c *call, groups []string, pageSize int) reply {
	const markerPrefix = "from+/="
	first, size := 0, cmp.Or(pageSize, 100)
	if c.Params.Has("Marker") {
		var err error
		first, err = strconv.Atoi(strings.TrimPrefix(c.Params.Get("Marker"), markerPrefix))
		if err != nil || first < 0 || first > len(groups) {
			return c.refuse(400, "ValidationError", "Invalid Marker.")
		}
	} else if pageSize > 0 {
		size = 0
	}
	end := min(first+size, len(groups))
	result := "<Groups>"
	for _, arn := range groups[first:end] {
		result += "<member>" + entityXML("Group", arn, stableID("AGPA", arn)) + "</member>"
	}
	result += fmt.Sprintf("</Groups><IsTruncated>%v</IsTruncated>", end < len(groups))
	if end < len(groups) {
		result += xmlf("<Marker>%s</Marker>", markerPrefix+strconv.Itoa(end))
	}
	return iamResult(c, result)
}

func (a *AWS) profileReply(c *call, p InstanceProfile) reply {
	roles := ""
	if p.Role != "" {
		role, _ := a.role(p.Role)
		roles = "<member>" + entityXML("Role", p.Role, cmp.Or(role.ID, roleID(p.Role))) + "</member>"
	}
	profile := entityXML("InstanceProfile", p.ARN, p.ID) + "<Roles>" + roles + "</Roles>"
	return iamResult(c, "<InstanceProfile>"+profile+"</InstanceProfile>")
}

// entityXML gives the fields that users, groups, roles and profiles share.
func entityXML(kind, arn, id string) string {
	resource := parseARN(arn).resource
	first, last := strings.Index(resource, "/"), strings.LastIndex(resource, "/")
	const fields = "<Path>%[2]s</Path><%[1]sName>%[3]s</%[1]sName><%[1]sId>%[4]s</%[1]sId><Arn>%[5]s</Arn>" +
		"<CreateDate>2024-01-02T03:04:05Z</CreateDate>"
	return xmlf(fields, kind, resource[first:last+1], resource[last+1:], id, arn)
}

func iamResult(c *call, result string) reply {
	return xmlReply(200, fmt.Sprintf(`<%[1]sResponse xmlns="`+iamNamespace+`">
  <%[1]sResult>%[2]s</%[1]sResult>
  <ResponseMetadata><RequestId>%[3]s</RequestId></ResponseMetadata>
</%[1]sResponse>
`, c.Action, result, c.id))
}
