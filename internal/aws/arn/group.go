package arn

import (
	"errors"
	"strings"
)

// A Group is an IAM group. It is not a principal, so [Parse] refuses its ARN.
type Group struct {
	Partition string
	Account   string
	Path      string // what stands between "group/" and the name
	Name      string
}

// ParseGroup checks the shape of a group's ARN. Its errors do not repeat s.
func ParseGroup(s string) (Group, error) {
	// A group's ARN is built like a user's.
	field := strings.SplitN(s, ":", 6)
	pathAndName, isGroup := strings.CutPrefix(field[len(field)-1], "group/")
	if len(field) < 6 || !isGroup || field[3] != "" {
		return Group{}, errors.New("not of the form arn:PARTITION:iam::ACCOUNT:group/NAME")
	}
	field[5] = "user/" + pathAndName
	user, err := Parse(strings.Join(field, ":"))
	return Group{Partition: user.Partition, Account: user.Account, Path: user.Path, Name: user.Name}, err
}
