package config

import "regexp"

// Identity says which cluster a server belongs to. It is the value of ClusterLabel: a given
// name, or else one generated from the UID of kube-system. The empty Identity is no cluster's.
type Identity string

const generatedPrefix = "uid-"

var generatedIdentity = regexp.MustCompile(`^` + generatedPrefix + `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// GeneratedIdentity returns the identity of a cluster without a name, from the UID of its kube-system.
func GeneratedIdentity(uid string) Identity { return Identity(generatedPrefix + uid) }

// IdentityOf returns the identity that a server's labels carry.
func IdentityOf(labels map[string]string) Identity { return Identity(labels[ClusterLabel]) }

// CleanupFlag returns the flag with which the cleanup command selects the identity's servers.
func (id Identity) CleanupFlag() string {
	if id == "" {
		return "--unlabelled"
	}
	return "--cluster=" + string(id)
}

// IsGiven reports whether a person chose the identity. A generated one changes when the cluster is restored or named.
func (id Identity) IsGiven() bool { return id != "" && !generatedIdentity.MatchString(string(id)) }
