package config

import (
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/document"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/partition"
)

// Check finds the settings with which the server cannot start, but for the
// backends, which package mapper checks.
func (c *Config) Check() []document.Problem {
	var problems []document.Problem
	if _, err := partition.ByID(c.Server.Partition); err != nil {
		problems = append(problems, document.Problem{File: c.Path, Line: c.Line("server.partition"), Severity: document.Error, Message: err.Error()})
	}
	return problems
}

// Line gives the line of the first of these keys that the config file sets, or 0.
func (c *Config) Line(keys ...string) int {
	for _, key := range keys {
		if line := c.lines[key]; line != 0 {
			return line
		}
	}
	return 0
}
