package cli

import (
	"io/fs"
	"net"
	"os"
	"strings"
)

// splitHealthAddress returns the arguments for net.Listen or net.Dial. A Unix socket
// gives each of two pods on the host's network a health address of its own.
func splitHealthAddress(address string) (network, target string) {
	path, isSocket := strings.CutPrefix(address, "unix:")
	// Without a slash it is a port on a host named unix.
	if isSocket && strings.Contains(path, "/") {
		return "unix", path
	}
	return "tcp", address
}

// removeDeadSocket removes a socket that a killed server has left, and nothing else.
func removeDeadSocket(path string) {
	info, err := os.Lstat(path)
	if err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		conn.Close()
		return
	}
	_ = os.Remove(path) // if it stays, listening fails and says so
}
