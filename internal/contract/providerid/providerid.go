// Package providerid owns the two forms of instance id that cluster-autoscaler
// gets from this provider and hands back as a Node's spec.providerID.
package providerid

import (
	"strconv"
	"strings"
)

const (
	serverPrefix = "hcloud://"
	robotPrefix  = "hrobot://"
	failedPrefix = "hcloud-failed://"
)

// ForServer returns the id that the cloud controller manager gives a server's Node.
func ForServer(id int64) string {
	return serverPrefix + strconv.FormatInt(id, 10)
}

// Server returns the cloud server that providerID names. Robot ids
// (hrobot://1, hcloud://bm-1) name none, and nor does any spelling but
// ForServer's own: cluster-autoscaler matches ids as plain strings.
func Server(providerID string) (id int64, ok bool) {
	digits, ok := strings.CutPrefix(providerID, serverPrefix)
	if !ok || digits == "" || digits[0] < '1' || digits[0] > '9' {
		return 0, false
	}
	id, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return 0, false
	}
	return id, true
}

// IsHetzners reports whether providerID has a form of Hetzner's cloud controller manager. A Node with
// another, such as k3s://web-1, does not say which server it is on.
func IsHetzners(providerID string) bool {
	return strings.HasPrefix(providerID, serverPrefix) || strings.HasPrefix(providerID, robotPrefix)
}

// ForFailure returns the id of a failed order. No Node can carry it, so
// cluster-autoscaler's undrained removal of failed instances hits no pod.
func ForFailure(serverName string) string {
	return failedPrefix + serverName
}

// Failure returns the server name of the failed order that providerID names.
func Failure(providerID string) (serverName string, ok bool) {
	return strings.CutPrefix(providerID, failedPrefix)
}
