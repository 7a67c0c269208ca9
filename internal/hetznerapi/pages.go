package hetznerapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

const (
	largestPage = 50
	// These end a list whose next_page never does: at 50,000 servers, and 5,000 of anything else.
	maxServerPages, maxLookUpPages = 1000, 100
)

// Pages returns how many requests a list of so many items takes.
func Pages(items int) int { return max(1, (items+largestPage-1)/largestPage) }

// errStopPaging ends paging early without a failure.
var errStopPaging = errors.New("no further page is needed")

func errEndless(maxPages int) error {
	return fmt.Errorf("the list goes on past the limit of %d entries; check %s", maxPages*largestPage, config.EnvEndpoint)
}

// pages reads a list and hands each page to visit. Only next_page says whether
// more follow: a proxy that filters can leave any page short, or empty.
func pages[T any](ctx context.Context, c *Client, p priority, maxPages int,
	list func(context.Context, hcloud.ListOpts) ([]*T, *hcloud.Response, error),
	visit func([]*T) error,
) (requests int, err error) {
	for page := 1; ; {
		var items []*T
		next := 0
		err := c.read(ctx, p, func(ctx context.Context) (resp *hcloud.Response, err error) {
			requests++
			items, resp, err = list(ctx, hcloud.ListOpts{Page: page, PerPage: largestPage})
			if err == nil && resp.Meta.Pagination != nil {
				next = resp.Meta.Pagination.NextPage
			}
			return resp, err
		})
		if err == nil {
			err = visit(items)
		}
		switch {
		case errors.Is(err, errStopPaging):
			return requests, nil
		case statusOf(err) == http.StatusNotFound && !strings.HasSuffix(strings.TrimRight(c.endpoint, "/"), "/v1"):
			return requests, fmt.Errorf("%w; %s does not end in /v1, as %s does", err, config.EnvEndpoint, hcloud.Endpoint)
		case err != nil || next == 0:
			return requests, err
		case next <= page:
			return requests, fmt.Errorf("page %d of a list names page %d as the next", page, next)
		case next > maxPages:
			return requests, errEndless(maxPages)
		}
		page = next
	}
}
