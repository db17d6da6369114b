package certs

import "errors"

// Give fails, because Windows has no user IDs.
func Give(string, int) error { return errors.New("files on Windows have no uid; leave out --owner") }
