package hetznerapi

import (
	"context"
	"fmt"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

const (
	largestPage = 50
	// These end a list whose next_page never does: at 50,000 servers, and 10,000 of anything else.
	maxServerPages, maxLookUpPages = 1000, 200
)

// Pages returns how many requests a list of so many items takes.
func Pages(items int) int { return max(1, (items+largestPage-1)/largestPage) }

// lister reads one page of a list.
type lister[T any] func(context.Context, hcloud.ListOpts) ([]T, *hcloud.Response, error)

// pages reads a list, and hands each page to visit until that returns false. Only next_page says
// whether more follow: a proxy that filters can leave any page short, or empty.
func pages[T any](
	ctx context.Context, c *Client, p priority, maxPages int, list lister[T], visit func([]T) (more bool),
) (requests int, err error) {
	for page, entries := 1, 0; ; {
		next := 0
		items, err := read(ctx, c, p, func(ctx context.Context) ([]T, *hcloud.Response, error) {
			requests++
			items, resp, err := list(ctx, hcloud.ListOpts{Page: page, PerPage: largestPage})
			next = nextPage(resp)
			return items, resp, err
		})
		entries += len(items)
		switch {
		case err != nil || !visit(items) || next == 0:
			return requests, err
		case next <= page:
			return requests, fmt.Errorf("page %d of a list names page %d as the next", page, next)
		case next > maxPages || entries > maxPages*largestPage:
			return requests, fmt.Errorf("the list goes on past the limit of %d entries; check %s",
				maxPages*largestPage, config.EnvEndpoint)
		}
		page = next
	}
}

// nextPage is zero after the last.
func nextPage(resp *hcloud.Response) int {
	if resp == nil || resp.Meta.Pagination == nil {
		return 0
	}
	return resp.Meta.Pagination.NextPage
}
