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

// An Instance is an EC2 instance, visible to every caller in every region.
type Instance struct {
	ID string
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

// SetPageSize caps the instances in a DescribeInstances reply. Zero means no cap.
func (a *AWS) SetPageSize(n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pageSize = n
}

func (a *AWS) serveEC2(c *call) reply {
	if _, refusal := a.authenticate(c); refusal != nil {
		return *refusal
	}
	if c.Action != "DescribeInstances" || c.Params.Get("Version") != ec2Version {
		return c.refuse(400, "InvalidAction", "The action "+c.Action+" is not valid for this web service.")
	}
	ids, patterns := numbered(c.Params, "InstanceId."), numbered(c.Params, "Filter.1.Value.")
	maxResults, _ := strconv.Atoi(c.Params.Get("MaxResults"))
	after, goodToken := strings.CutPrefix(cmp.Or(c.Params.Get("NextToken"), "after+/="), "after+/=")
	switch {
	case (c.Params.Has("Filter.1.Name") || patterns != nil) && (c.Params.Get("Filter.1.Name") != "instance-id" || patterns == nil),
		c.Params.Has("Filter.2.Name"):
		return c.refuse(400, "InvalidParameterValue", "The only filter here is instance-id, with values.")
	case len(patterns) > maxFilterValues:
		return c.refuse(400, "FilterLimitExceeded", "The maximum number of filter values specified on a single call is 200")
	case c.Params.Has("MaxResults") && ids != nil:
		return c.refuse(400, "InvalidParameterCombination", "The parameter instancesSet cannot be used with the parameter maxResults")
	case c.Params.Has("MaxResults") && (maxResults < 5 || maxResults > 1000):
		return c.refuse(400, "InvalidParameterValue", "MaxResults must be between 5 and 1000")
	case !goodToken:
		return c.refuse(400, "InvalidPaginationToken", "The pagination token is not valid.")
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	for _, id := range ids {
		if !instanceID.MatchString(id) {
			return c.refuse(400, "InvalidInstanceID.Malformed", fmt.Sprintf("Invalid id: %q", id))
		}
		if _, ok := a.instances[id]; !ok {
			return c.refuse(400, "InvalidInstanceID.NotFound", "The instance ID '"+id+"' does not exist")
		}
	}
	if patterns == nil {
		patterns = ids
	}
	if patterns == nil {
		patterns = []string{"*"}
	}
	found := slices.DeleteFunc(a.matchInstances(patterns), func(in Instance) bool {
		return in.ID <= after || in.Managed && c.Params.Get("IncludeManagedResources") != "true"
	})
	next := ""
	for _, limit := range []int{maxResults, a.pageSize} {
		if limit > 0 && len(found) > limit {
			found, next = found[:limit], "after+/="+found[limit-1].ID
		}
	}
	return describeReply(c, found, next)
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
// that a careless reader would take for their names.
func describeReply(c *call, instances []Instance, next string) reply {
	var b strings.Builder
	b.WriteString(xml.Header + `<DescribeInstancesResponse xmlns="http://ec2.amazonaws.com/doc/2016-11-15/">`)
	b.WriteString("<requestId>" + c.id + "</requestId><reservationSet>")
	slices.Reverse(instances)
	for reservation := range slices.Chunk(instances, 2) {
		b.WriteString(xmlf("<item><reservationId>r-%s</reservationId><groupSet/><instancesSet>", strings.TrimPrefix(reservation[0].ID, "i-")))
		for _, in := range reservation {
			b.WriteString(xmlf(`
<item><instanceId>%s</instanceId><instanceState><name>%s</name></instanceState>
<privateDnsName>%s</privateDnsName><dnsName>public.decoy.example</dnsName>
<networkInterfaceSet><item><privateDnsName>interface.decoy.example</privateDnsName>
<privateIpAddressesSet><item><privateDnsName>address.decoy.example</privateDnsName></item></privateIpAddressesSet>
</item></networkInterfaceSet><privateDnsNameOptions><hostnameType>ip-name</hostnameType></privateDnsNameOptions></item>`,
				in.ID, cmp.Or(in.State, "running"), in.PrivateDNSName))
		}
		b.WriteString("</instancesSet></item>")
	}
	b.WriteString("</reservationSet>")
	if next != "" {
		b.WriteString(xmlf("<nextToken>%s</nextToken>", next))
	}
	return xmlReply(200, b.String()+"</DescribeInstancesResponse>")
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
