package integration_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// requireUnquoted requires that no eight bytes of a secret stand in the log, the metrics or the other texts.
func (r *rig) requireUnquoted(secret string, others ...string) {
	r.t.Helper()
	families, err := r.registry.Gather()
	require.NoError(r.t, err)
	said := fmt.Sprint(r.logs.String(), families, others)
	for i := range len(secret) - 7 {
		require.NotContains(r.t, said, secret[i:i+8])
	}
}

func TestTokenQuotedByA429ReachesNoLogErrorOrMetric(t *testing.T) {
	const longToken = "Zq7Kx2Vw9Jm4Tb6Yh1Rc8Ng3Lp5Df0SaXe2Uo7Wi4Mk9Bv6Qj1Hz8Gt3Cy5Fr0En"
	quote := simulator.Fault{
		Status: 429, Code: "rate_limit_exceeded",
		Message: "Limit of '3600' requests per hour for token '" + longToken[:32] + "' reached.",
	}

	simulateCase(t, "at start-up", func(t *testing.T, r *rig) {
		r.env["HCLOUD_TOKEN"] = longToken
		r.cloud.Inject(quote)
		err := r.build("0:9:cx23:fsn1:web")
		require.ErrorContains(t, err, "rate_limit_exceeded")
		r.requireUnquoted(longToken, fmt.Sprintf("%+v %#v", err, err))
	})
	simulateCase(t, "at work", func(t *testing.T, r *rig) {
		r.env["HCLOUD_TOKEN"] = longToken
		r.configure(`"web": {"network": "k8s", "subnetIPRange": "10.0.1.0/24"}`)
		ids := r.addMembers("web", 1)
		r.start("0:9:cx23:fsn1:web")
		r.order("web", 1)
		r.scan(scanInterval)
		r.cloud.Inject(quote)
		r.order("web", 1)
		r.scan(2 * time.Hour)

		listErr, deleteErr := r.Refresh(), r.remove("web", r.running("web")...)
		require.ErrorContains(t, listErr, "rate_limit_exceeded")
		require.ErrorContains(t, deleteErr, fmt.Sprint(ids[0]))
		require.Contains(t, r.logs.String(), "requests per hour")
		r.requireUnquoted(longToken, fmt.Sprintf("%+v %#v %+v %#v", listErr, listErr, deleteErr, deleteErr))
	})
}

func TestEchoedUserDataReachesNoLogErrorOrMetric(t *testing.T) {
	const userData = "#!/bin/sh\nJOIN=\"k9Xw<Qz&Vb/Tm+Ry\"\n\tPASS='größe Jd4Hn7Wc2Lf'\n"
	inJSON, err := json.Marshal(userData)
	require.NoError(t, err)
	forms := map[string]string{
		"JSON": string(inJSON), "quoted": strconv.QuoteToASCII(userData), "URL": url.QueryEscape(userData),
		"base64": base64.StdEncoding.EncodeToString([]byte(userData)),
	}
	for form, echo := range forms {
		message := "cannot use " + echo + " here"
		for by, inject := range map[string]func(*simulator.Cloud){
			"a refusal": func(c *simulator.Cloud) {
				c.Inject(simulator.Fault{Route: routeCreate, Status: 422, Code: "invalid_input", Message: message})
			},
			"an outage": func(c *simulator.Cloud) {
				c.Inject(simulator.Fault{Route: routeCreate, Status: 500, Code: "server_error", Message: message})
			},
			"an action": func(c *simulator.Cloud) {
				c.InjectAction(simulator.ActionFault{Command: "create_server", Message: message, CancelStart: true})
			},
		} {
			simulateCase(t, form+" in "+by, func(t *testing.T, r *rig) {
				r.configure(`"web": {"cloudInit": ` + string(inJSON) + `}`)
				r.start("0:3:cx23:fsn1:web")
				inject(r.cloud)
				r.order("web", 1)
				r.scan(3 * time.Minute)

				failed := r.failed("web")
				require.Len(t, failed, 1)
				told := failed[0].ErrorInfo.ErrorMessage
				require.Contains(t, told, "cannot use [redacted]")
				r.requireUnquoted(strings.Trim(echo, `"`), told)
				r.requireUnquoted(userData, told)
			})
		}
	}
}

func TestTokenOfAProxyThatA429QuotesReachesNoLog(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		const proxys = "Zq7Kx2Vw9Jm4Tb6Yh1Rc8Ng3Lp5Df0Sa"
		r.start("0:9:cx23:fsn1:web")
		r.cloud.Inject(simulator.Fault{
			Status: 429, Code: "rate_limit_exceeded",
			Message: "Limit of '3600' requests per hour for token '" + proxys + "' reached.",
		})
		r.scan(5 * time.Minute)
		require.Contains(t, r.logs.String(), "requests per hour for token")
		require.NotContains(t, r.logs.String(), proxys[:8])
	})
}
