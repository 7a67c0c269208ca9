package simulator

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"k8s.io/apimachinery/pkg/labels"
)

const defaultPageSize, maxPageSize = 25, 50

// listed is what a list can filter and sort by.
type listed struct {
	id      int64
	name    string
	status  string
	created time.Time
	labels  map[string]string
}

// list answers with one page of the items that the query selects, each as wire renders it.
func list[T, W any](r *http.Request, key string, items []T, facts func(T) listed, wire func(T) W) (object, *apiError) {
	query := r.URL.Query()
	// Hetzner's selectors are those of Kubernetes, without its comparisons.
	selector, err := labels.Parse(query.Get("label_selector"))
	if err != nil || strings.ContainsAny(query.Get("label_selector"), "<>") {
		return nil, invalid("label_selector", "malformed label selector")
	}
	var matches []T
	for _, item := range items {
		f := facts(item)
		if allows(query, "name", f.name) && allows(query, "status", f.status) &&
			selector.Matches(labels.Set(f.labels)) {
			matches = append(matches, item)
		}
	}
	for _, order := range slices.Backward(query["sort"]) {
		if order == "id:asc" && key == "servers" && len(query["sort"]) == 1 {
			break // They are kept in that order.
		}
		field, direction, _ := strings.Cut(order, ":")
		compare := comparisons[field]
		if compare == nil || !slices.Contains([]string{"", "asc", "desc"}, direction) {
			return nil, invalid("sort", "cannot sort by "+order)
		}
		slices.SortStableFunc(matches, func(a, b T) int {
			if direction == "desc" {
				a, b = b, a
			}
			return compare(facts(a), facts(b))
		})
	}

	from, to, meta := paginate(query, len(matches))
	page := make([]W, 0, to-from)
	for _, item := range matches[from:to] {
		page = append(page, wire(item))
	}
	return object{key: filled(page), "meta": meta}, nil
}

var comparisons = map[string]func(a, b listed) int{
	"id":      func(a, b listed) int { return cmp.Compare(a.id, b.id) },
	"name":    func(a, b listed) int { return cmp.Compare(a.name, b.name) },
	"status":  func(a, b listed) int { return cmp.Compare(a.status, b.status) },
	"created": func(a, b listed) int { return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.id, b.id)) },
}

func allows(query url.Values, parameter, value string) bool {
	return !query.Has(parameter) || slices.Contains(query[parameter], value)
}

func paginate(query url.Values, total int) (from, to int, meta object) {
	size, _ := strconv.Atoi(query.Get("per_page"))
	if size < 1 || size > maxPageSize {
		size = defaultPageSize
	}
	last := max(1, (total+size-1)/size)
	page, _ := strconv.Atoi(query.Get("page"))
	page = min(max(page, 1), last+1)
	pagination := map[string]*int{
		"page": &page, "per_page": &size, "previous_page": nil,
		"next_page": nil, "last_page": &last, "total_entries": &total,
	}
	if page > 1 {
		pagination["previous_page"] = new(page - 1)
	}
	if page < last {
		pagination["next_page"] = new(page + 1)
	}
	return min((page-1)*size, total), min(page*size, total), object{"pagination": pagination}
}

func same[T any](item T) T { return item }

func (c *Cloud) listServers(r *http.Request) (object, *apiError) {
	describe := func(s *Server) listed { return listed{s.ID, s.Name, s.Status, s.Created, s.Labels} }
	return list(r, "servers", c.servers, describe, c.wireServer)
}

func (c *Cloud) listSSHKeys(r *http.Request) (object, *apiError) {
	return list(r, "ssh_keys", c.sshKeys, func(k schema.SSHKey) listed { return listed{id: k.ID, name: k.Name} }, same)
}

func (c *Cloud) listLocations(r *http.Request) (object, *apiError) {
	describe := func(l schema.Location) listed { return listed{id: l.ID, name: l.Name} }
	return list(r, "locations", c.locations, describe, same)
}

func (c *Cloud) listServerTypes(r *http.Request) (object, *apiError) {
	describe := func(t schema.ServerType) listed { return listed{id: t.ID, name: t.Name} }
	return list(r, "server_types", c.types, describe, same)
}

func (c *Cloud) listNetworks(r *http.Request) (object, *apiError) {
	return list(r, "networks", c.networks,
		func(n schema.Network) listed { return listed{id: n.ID, name: n.Name, labels: n.Labels} },
		func(n schema.Network) schema.Network {
			n.Servers = c.serverIDs(func(s *Server) bool {
				_, attached := s.addressIn(n.ID)
				return attached
			})
			return n
		})
}

func (c *Cloud) listPlacementGroups(r *http.Request) (object, *apiError) {
	describe := func(g schema.PlacementGroup) listed { return listed{id: g.ID, name: g.Name} }
	return list(r, "placement_groups", c.placementGroups, describe, c.wirePlacementGroup)
}

func (c *Cloud) listImages(r *http.Request) (object, *apiError) {
	query := r.URL.Query()
	images := slices.DeleteFunc(slices.Clone(c.images), func(i schema.Image) bool {
		hidden := retired(i.DeprecatableResource) || i.Deprecation != nil && query.Get("include_deprecated") != "true"
		return hidden || !allows(query, "architecture", i.Architecture) || !allows(query, "type", i.Type)
	})
	describe := func(i schema.Image) listed {
		return listed{i.ID, *cmp.Or(i.Name, new("")), i.Status, *cmp.Or(i.Created, &time.Time{}), i.Labels}
	}
	return list(r, "images", images, describe, same)
}

func (c *Cloud) getImage(r *http.Request) (object, *apiError) {
	image := c.image(pathID(r))
	if image == nil || retired(image.DeprecatableResource) {
		return nil, notFound("image")
	}
	return object{"image": filled(image)}, nil
}

func (c *Cloud) getPricing(*http.Request) (object, *apiError) {
	return object{"pricing": filled(c.prices)}, nil
}
