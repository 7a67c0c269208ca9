package hetznerapi

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const (
	quotedToken    = "jEheVytlAoFl7F8MqUQ7jAo2hOXASztX4kGm1pRw9ZcBd6NfTs3LyHu5VxKe0WiC"
	quotedUserData = "#cloud-config\nruncmd:\n- join --token \"K10<9f>&ü/x?y\"\n" +
		"- p=a b\tc~~~>>>???\n- echo s3cr3t-Pa55\n"
)

// refusedCreate returns what classify makes of the cloud's answer to a create.
func refusedCreate(t *testing.T, cloud *simulator.Cloud) *Error {
	client := hcloud.NewClient(hcloud.WithEndpoint("http://simulator.invalid/v1"), hcloud.WithToken(quotedToken),
		hcloud.WithHTTPClient(&http.Client{Transport: cloud}), hcloud.WithRetryOpts(hcloud.RetryOpts{}))
	_, resp, err := client.Server.Create(t.Context(), hcloud.ServerCreateOpts{
		Name: "a", ServerType: &hcloud.ServerType{Name: "cx23"}, Image: &hcloud.Image{Name: "debian-12"},
	})
	require.Error(t, err)
	return classify(err, resp.StatusCode, quotedToken)
}

func refusalSaying(t *testing.T, message string) *Error {
	cloud := simulator.New(simulator.Options{})
	cloud.Inject(simulator.Fault{Status: http.StatusUnprocessableEntity, Code: "invalid_input", Message: message})
	return refusedCreate(t, cloud)
}

func actionSaying(message string) *Error {
	return actionError(&hcloud.Action{
		ID: 7, Command: "create_server", ErrorCode: "resource_unavailable", ErrorMessage: message,
	})
}

// requireHidden prints err and its causes in every way, and looks for any eight bytes of quote.
func requireHidden(t *testing.T, err error, quote string) {
	t.Helper()
	for ; err != nil; err = errors.Unwrap(err) {
		printed := fmt.Sprintf("%v %+v %#v", err, err, err)
		for i := range len(quote) - 7 {
			require.NotContains(t, printed, quote[i:i+8])
		}
	}
}

func TestRateLimitErrorHoldsNoPartOfTheToken(t *testing.T) {
	cloud := simulator.New(simulator.Options{})
	cloud.SetRemaining(0)
	err := refusedCreate(t, cloud)
	require.EqualError(t, err, "Limit of '3600' requests per hour for token [redacted] reached. (rate_limit_exceeded)")
	require.Equal(t, RateLimited, err.Class)
	requireHidden(t, err, quotedToken)
	require.True(t, hcloud.IsError(err, hcloud.ErrorCodeRateLimitExceeded))
}

func TestAnyEightCharactersOfTheTokenAreHidden(t *testing.T) {
	for i := range len(quotedToken) - 7 {
		cause := fmt.Errorf("proxy said %s: %w", quotedToken[i:i+8], context.DeadlineExceeded)
		err := classify(cause, 0, quotedToken)
		requireHidden(t, err, quotedToken)
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
}

func TestEchoedUserDataIsHiddenInEveryForm(t *testing.T) {
	inJSON := func(s string) string {
		encoded, err := json.Marshal(s)
		require.NoError(t, err)
		return string(encoded)
	}
	for name, escape := range map[string]func(string) string{
		"plain": func(s string) string { return s },
		"JSON":  inJSON, "Go": strconv.Quote, "ASCII": strconv.QuoteToASCII,
		"query": url.QueryEscape, "path": url.PathEscape,
		"base64":     func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) },
		"URL base64": func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) },
	} {
		t.Run(name, func(t *testing.T) {
			quotes := []string{escape(quotedUserData), strconv.Quote(escape(quotedUserData))}
			for i := range len(quotedUserData) - 16 {
				if part := quotedUserData[i : i+16]; utf8.ValidString(part) {
					quotes = append(quotes, escape(part))
				}
			}
			for _, quote := range quotes {
				refusal := refusalSaying(t, "cannot use "+quote+" here")
				refusal.redact(quotedUserData)
				for _, err := range []error{
					refusal, Redact(actionSaying("cannot use "+quote+" here"), quotedUserData),
				} {
					requireHidden(t, err, quote)
					require.Regexp(t, `cannot use .*\[redacted\].* here \(`, err.Error())
				}
			}
		})
	}
}

func TestWordsThatUserDataSharesWithACauseAreKept(t *testing.T) {
	const userData = "# set up the firewall and the network for this server type and location\n" +
		"curl https://get.k3s.io # placement"
	for _, message := range []string{
		"firewall not found", "network not found", "error during placement", "unsupported location for server type",
	} {
		require.EqualError(t, Redact(refusalSaying(t, message), userData), message+" (invalid_input)")
	}
}

func TestRedactKeepsWhatCallersTestFor(t *testing.T) {
	require.NoError(t, Redact(nil, quotedToken))

	original := actionSaying("bad " + quotedToken)
	err := Redact(fmt.Errorf("%w: %w", context.Canceled, original), quotedUserData, quotedToken)
	requireHidden(t, err, quotedToken)
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, OutOfStock, ClassOf(err))
	failure, _ := errors.AsType[hcloud.ActionError](err)
	require.Equal(t, "resource_unavailable", failure.Code)
	require.ErrorContains(t, original, quotedToken, "an error that others share is not written to")
}

func TestLongAnswersGiveShortErrors(t *testing.T) {
	long := "x" + strings.Repeat("ü", 1<<19)
	for _, err := range []error{
		refusalSaying(t, long), actionSaying(long), classify(errors.New(long), 0, quotedToken),
	} {
		for ; err != nil; err = errors.Unwrap(err) {
			require.Less(t, len(err.Error()), 600)
			require.True(t, utf8.ValidString(err.Error()))
		}
	}
}
