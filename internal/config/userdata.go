package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

const (
	maxUserDataBytes = 32 << 10
	// maxParsedCloudConfigs keeps what is only advice from making a load slow.
	maxParsedCloudConfigs = 50
)

// hashVersion must change whenever the way of hashing does, or an upgrade would replace every server.
const hashVersion = "v1-"

func hashUserData(data Secret) string {
	sum := sha256.Sum256([]byte(data))
	return fmt.Sprintf("%s%x", hashVersion, sum[:6])
}

// versionAsLabel keeps a cloudInitVersion readable, if a label can hold it.
func versionAsLabel(version string) string {
	if ValidLabelValue(version) {
		return version
	}
	return hashUserData(Secret(version))
}

// UserDataKey returns the server label by which user data is compared with the pool's.
func (p *Pool) UserDataKey() string {
	if p.CloudInitVersion != "" {
		return UserDataVersionLabel
	}
	return UserDataLabel
}

// KnowsUserData reports whether a server's labels tell if it has the pool's user data.
func (p *Pool) KnowsUserData(labels map[string]string) bool {
	if p.CloudInitVersion != "" {
		return labels[UserDataVersionLabel] != ""
	}
	return strings.HasPrefix(labels[UserDataLabel], hashVersion)
}

// UserDataDrifted reports whether a server is known to have other user data than the pool.
func (p *Pool) UserDataDrifted(labels map[string]string) bool {
	wanted := cmp.Or(p.ServerLabels[UserDataVersionLabel], p.UserDataHash)
	return p.KnowsUserData(labels) && labels[p.UserDataKey()] != wanted
}

var lineInError = regexp.MustCompile(`^(at or after )?line \d+`)

// checkUserData never quotes the user data, which holds the cluster's join token.
func (l *loader) checkUserData(pool *Pool, where string) {
	switch data := string(pool.UserData); {
	case len(data) > maxUserDataBytes:
		pool.blockf(where,
			"its user data has %d bytes, and Hetzner takes 32 KiB; shorten it or move parts into the image", len(data))
		// UTF-16 may lack its byte-order mark.
	case !utf8.ValidString(data) || strings.Contains(data[:min(len(data), 2)], "\x00"):
		pool.blockf(where,
			"its user data is not UTF-8 text, so the API would corrupt it; save it as UTF-8, and do not gzip it")
	case strings.TrimSpace(data) == "" && !l.explained(where):
		advice := "set it, unless the image joins by itself"
		if where != EnvCloudInit && l.env(EnvCloudInit) != "" {
			advice = EnvCloudInit + " is not used beside a cluster config, so move its text here"
		}
		l.noticef(where, "pool %q has no user data to make its servers join the cluster; %s", pool.Name, advice)
	case uselessUserData(data) != "":
		pool.blockf(where, "its user data %s", uselessUserData(data))
	case isLoneComment(strings.TrimSpace(data)): // It may be meant, for an image that joins by itself.
		l.noticef(where, "the user data of pool %q is one line; it probably %s", pool.Name, lostBreaks)
	case strings.HasPrefix(data, "#cloud-config"):
		if err := l.parseCloudConfig(pool.UserData); err != nil {
			place := ""
			if line := lineInError.FindString(yamlReason(err)); line != "" {
				place = " (" + line + " of the user data)"
			}
			l.noticef(where, "starts with #cloud-config but is not YAML%s, so cloud-init will ignore it; "+
				"check it with cloud-init schema", place)
		}
	}
}

var (
	// foldedHeader matches a first line that has swallowed the next one.
	foldedHeader = regexp.MustCompile(`#cloud-config(\\[nr]|[ \t]+\w+:)|^#!\S*/(env )?(ba|da)?sh(\\[nr]| +[^-+#/\s])`)
	encrypted    = regexp.MustCompile(`^(ENC\[|\$ANSIBLE_VAULT;|-----BEGIN (AGE ENCRYPTED FILE|PGP MESSAGE))`)
	filePath     = regexp.MustCompile(
		`^(\.{0,2}[/\\]|~/|@|[A-Za-z]:\\|file:)|^\S+\.(ya?ml|sh|tpl|tftpl|txt|cfg|ign|json)$`)
	placeholder = regexp.MustCompile(`^(\$\{.*\}|\$\(.*\)|\$\w+|\{\{.*\}\}|(template)?file\(.*\))$`)
)

const lostBreaks = "has lost its line breaks, so that a comment hides what follows; " +
	`in YAML write "cloudInit: |" and not ">", and in JSON one \n for each break`

func isLoneComment(data string) bool {
	return strings.HasPrefix(data, "#") && !strings.HasPrefix(data, "#include") &&
		strings.Contains(data, " ") && !strings.Contains(data, "\n")
}

// uselessUserData says why text does nothing on a server, and the way out. It returns "" for text that may work.
func uselessUserData(data string) string {
	line, _, moreLines := strings.Cut(strings.TrimSpace(data), "\n")
	switch {
	case encrypted.MatchString(line):
		return "is still encrypted; decrypt it first, such as with sops --decrypt"
	case strings.HasPrefix(line, "#") && foldedHeader.MatchString(line):
		return lostBreaks
	case moreLines:
	case placeholder.MatchString(line):
		return "is a placeholder that was never filled in; give the text itself"
	case strings.HasPrefix(line, "http://") || strings.HasPrefix(line, "https://"):
		return "is a URL; give the text itself, or put the line #include before the URL"
	case filePath.MatchString(line):
		return "is a file's path, and no file is read; give the file's text itself"
	}
	return ""
}

func (l *loader) parseCloudConfig(data Secret) error {
	err, parsed := l.cloudConfigs[data]
	if !parsed && len(l.cloudConfigs) < maxParsedCloudConfigs {
		err = yaml.Unmarshal([]byte(data), new(yaml.Node))
		l.cloudConfigs[data] = err
	}
	return err
}
