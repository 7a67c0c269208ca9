package hetznerapi

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

const (
	// quoteLength is the shortest run of a secret that counts as a quote. Shorter ones occur by chance.
	quoteLength = 8
	// maxMessage bounds, in bytes, each piece of an endpoint's text that an Error keeps.
	maxMessage = 500
)

// commonWords is what errors say anyway. User data often has these words too,
// and to hide them would hide the cause of a failure, and no secret.
const commonWords = `Post "` + hcloud.Endpoint + `/servers": connection refused; context deadline exceeded; ` +
	`error during placement (resource_unavailable); server location disabled; unsupported location for server type; ` +
	`invalid input in field 'user_data' (invalid_input); field firewalls: ` +
	`firewall not found; field networks: network not found; ` +
	`field ssh_keys; field placement_group: placement group not found; ` +
	`field server_type; action create_server failed: ` +
	`internal server error; service unavailable; action attach_to_network failed; ` +
	`action start_server failed (canceled); (server_already_attached)`

// namedToken is how a 429 names its token. Behind a proxy, that is not the one that was sent from here.
var namedToken = regexp.MustCompile(`token '[^']*'?`)

// Redact returns err without what it quotes of the secrets. Its class and what errors.Is and errors.As find stay.
func Redact(err error, secrets ...config.Secret) error {
	if err == nil {
		return nil
	}
	e := newError(ClassOf(err), err.Error(), err)
	for _, secret := range secrets {
		e.redact(secret)
	}
	return e
}

// redact guards against an endpoint that quotes the request in its answer.
func (e *Error) redact(secret config.Secret) { e.text = hideQuotes(e.text, spellings(string(secret))) }

// spellings returns a secret in the forms in which an endpoint may quote it, one after another.
func spellings(secret string) string {
	if len(secret) < quoteLength {
		return ""
	}
	inJSON, _ := json.Marshal(secret) // A string always encodes.
	forms := []string{
		secret, string(inJSON), strconv.Quote(secret), strconv.QuoteToASCII(secret),
		url.QueryEscape(secret), url.PathEscape(secret),
	}
	for offset := range 3 { // Base64 encodes three bytes at a time, so it matters where a quote begins.
		rest := []byte(secret[offset:])
		forms = append(forms, base64.StdEncoding.EncodeToString(rest), base64.URLEncoding.EncodeToString(rest))
	}
	return strings.Join(forms, "\x00")
}

// hideQuotes replaces all from the first word of text that quotes forms to the
// last, which also covers whatever between them is escaped in some other way.
func hideQuotes(text, forms string) string {
	text = namedToken.ReplaceAllLiteralString(text, "token "+config.Secret("").String())
	start, end := -1, 0
	for i := range len(text) - quoteLength + 1 {
		run := text[i : i+quoteLength]
		if !strings.Contains(commonWords, strings.TrimSpace(run)) && strings.Contains(forms, run) {
			end = i + quoteLength
			if start < 0 {
				start = i
			}
		}
	}
	if start < 0 {
		return text
	}
	start = strings.LastIndexByte(text[:start+1], ' ') + 1
	hidden := text[:start] + config.Secret("").String()
	if _, rest, more := strings.Cut(text[end-1:], " "); more {
		return hidden + " " + rest
	}
	return hidden
}

func clip(text string) string {
	if len(text) <= maxMessage {
		return text
	}
	return strings.ToValidUTF8(text[:maxMessage], "") + "..."
}
