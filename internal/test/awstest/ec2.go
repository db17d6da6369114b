package awstest

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	ec2Version      = "2016-11-15"
	maxFilterValues = 200
)

var instanceID = regexp.MustCompile(`^i-([0-9a-f]{8}|[0-9a-f]{17})$`)

// An Instance is an EC2 instance.
type Instance struct {
	ID string
	// Account and Region say where it is. If one is empty, the instance is in
	// whichever account or region asks.
	Account, Region string
	// Zone matters only to [AWS.ImpairZone].
	Zone string
	// Profile is the ARN of its instance profile, or empty for none.
	Profile string
	// PrivateDNSName is empty for an instance that is starting or terminated.
	PrivateDNSName string
	// State defaults to "running".
	State string
	// Managed hides the instance unless IncludeManagedResources is true.
	Managed bool
}

// NumberedInstance returns the nth of a series of distinct instances.
func NumberedInstance(n int) Instance {
	return Instance{
		ID:             fmt.Sprintf("i-%017x", n),
		PrivateDNSName: fmt.Sprintf("ip-10-%d-%d-%d.ec2.internal", n>>16, n>>8&255, n&255),
	}
}

// AddInstances creates or replaces instances.
func (a *AWS) AddInstances(instances ...Instance) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, in := range instances {
		a.instances[in.ID] = in
	}
}

// RemoveInstance makes EC2 forget an instance.
func (a *AWS) RemoveInstance(id string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.instances, id)
}

// SetPageSize caps the instances or groups in one reply. Zero means no cap.
func (a *AWS) SetPageSize(n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pageSize = n
}

// ImpairZone fails each DescribeInstances call that names an instance in that
// zone, or that names no instance IDs, as AWS warns. "" mends the zone.
func (a *AWS) ImpairZone(zone string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.impaired = zone
}

func (a *AWS) serveEC2(c *call) reply {
	caller, refusal := a.authenticate(c)
	if refusal != nil {
		return *refusal
	}
	if c.Action != "DescribeInstances" || c.Params.Get("Version") != ec2Version {
		return c.refuse(400, "InvalidAction", "The action "+c.Action+" is not valid for this web service.")
	}
	ids, patterns := numbered(c.Params, "InstanceId."), numbered(c.Params, "Filter.1.Value.")
	maxResults, _ := strconv.Atoi(c.Params.Get("MaxResults"))
	after, goodToken := strings.CutPrefix(cmp.Or(c.Params.Get("NextToken"), "after+/="), "after+/=")
	filtered := c.Params.Has("Filter.1.Name") || patterns != nil
	switch {
	case filtered && (c.Params.Get("Filter.1.Name") != "instance-id" || patterns == nil), c.Params.Has("Filter.2.Name"):
		return c.refuse(400, "InvalidParameterValue", "The only filter here is instance-id, with values.")
	case len(patterns) > maxFilterValues:
		return c.refuse(400, "FilterLimitExceeded", "A call may have at most 200 filter values")
	case c.Params.Has("MaxResults") && ids != nil:
		return c.refuse(400, "InvalidParameterCombination", "instancesSet cannot be used with maxResults")
	case c.Params.Has("MaxResults") && (maxResults < 5 || maxResults > 1000):
		return c.refuse(400, "InvalidParameterValue", "MaxResults must be between 5 and 1000")
	case !goodToken:
		return c.refuse(400, "InvalidPaginationToken", "The pagination token is not valid.")
	}
	hidden := func(in Instance) bool {
		return cmp.Or(in.Account, caller.Account) != caller.Account || cmp.Or(in.Region, c.Region) != c.Region ||
			in.Managed && c.Params.Get("IncludeManagedResources") != "true"
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	inImpairedZone := func(id string) bool { return a.instances[id].Zone == a.impaired }
	if a.impaired != "" && (ids == nil || slices.ContainsFunc(ids, inImpairedZone)) {
		return c.refuse(503, "Unavailable", "The service is unavailable. Please try again shortly.")
	}
	var unknown []string
	for _, id := range ids {
		if !instanceID.MatchString(id) {
			return c.refuse(400, "InvalidInstanceID.Malformed", fmt.Sprintf("Invalid id: %q", id))
		}
		if in, ok := a.instances[id]; !ok || hidden(in) {
			unknown = append(unknown, id)
		}
	}
	if unknown != nil {
		message := "The instance IDs '" + strings.Join(unknown, ", ") + "' do not exist"
		return c.refuse(400, "InvalidInstanceID.NotFound", message)
	}
	if patterns == nil {
		patterns = ids
	}
	if patterns == nil {
		patterns = []string{"*"}
	}
	found := slices.DeleteFunc(a.matchInstances(patterns), func(in Instance) bool {
		return in.ID <= after || hidden(in)
	})
	next := ""
	for _, limit := range []int{maxResults, a.pageSize} {
		if limit > 0 && len(found) > limit {
			found, next = found[:limit], "after+/="+found[limit-1].ID
		}
	}
	return describeReply(c, caller.Account, found, next)
}

// matchInstances returns the instances that fit any pattern, sorted by ID. The
// caller holds a.mu.
func (a *AWS) matchInstances(patterns []string) []Instance {
	var found []Instance
	for _, pattern := range patterns {
		if in, ok := a.instances[pattern]; ok {
			found = append(found, in)
		}
		if !strings.ContainsAny(pattern, "*?") {
			continue
		}
		for id, in := range a.instances {
			if ok, _ := path.Match(pattern, id); ok {
				found = append(found, in)
			}
		}
	}
	slices.SortFunc(found, func(x, y Instance) int { return cmp.Compare(x.ID, y.ID) })
	return slices.Compact(found)
}

// describeReply lists instances last first, two to a reservation, among fields
// that a careless reader would take for their names, owners and states.
func describeReply(c *call, owner string, instances []Instance, next string) reply {
	var b strings.Builder
	b.WriteString(xml.Header + `<DescribeInstancesResponse xmlns="http://ec2.amazonaws.com/doc/2016-11-15/">`)
	b.WriteString("<requestId>" + c.id + "</requestId><reservationSet>")
	slices.Reverse(instances)
	for reservation := range slices.Chunk(instances, 2) {
		b.WriteString(xmlf(`<item><reservationId>r-%s</reservationId><ownerId>%s</ownerId>
<requesterId>999999999999</requesterId><groupSet/><instancesSet>`, strings.TrimPrefix(reservation[0].ID, "i-"), owner))
		for _, in := range reservation {
			b.WriteString(instanceXML(in))
		}
		b.WriteString("</instancesSet></item>")
	}
	b.WriteString("</reservationSet>")
	if next != "" {
		b.WriteString(xmlf("<nextToken>%s</nextToken>", next))
	}
	return xmlReply(200, b.String()+"</DescribeInstancesResponse>")
}

func instanceXML(in Instance) string {
	text := xmlf(`
<item><instanceId>%s</instanceId><instanceState><name>%s</name></instanceState>
<privateDnsName>%s</privateDnsName><dnsName>public.decoy.example</dnsName>
<monitoring><state>disabled</state></monitoring>
<networkInterfaceSet><item><ownerId>999999999999</ownerId><privateDnsName>interface.decoy.example</privateDnsName>
<privateIpAddressesSet><item><privateDnsName>address.decoy.example</privateDnsName></item></privateIpAddressesSet>
</item></networkInterfaceSet><privateDnsNameOptions><hostnameType>ip-name</hostnameType></privateDnsNameOptions>`,
		in.ID, cmp.Or(in.State, "running"), in.PrivateDNSName)
	if in.Profile != "" {
		text += xmlf("<iamInstanceProfile><arn>%s</arn><id>%s</id></iamInstanceProfile>",
			in.Profile, profileID(in.Profile))
	}
	return text + "</item>"
}

// numbered returns the values of prefix1, prefix2 and so on.
func numbered(params url.Values, prefix string) []string {
	var values []string
	for {
		v, ok := params[prefix+strconv.Itoa(len(values)+1)]
		if !ok {
			return values
		}
		values = append(values, v[0])
	}
}
