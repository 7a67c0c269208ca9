package simulator

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/validate/content"
)

// RootPasswordPrefix begins every root password, so that tests can look for one in logs.
const RootPasswordPrefix = "root-password-"

const noInterface = "no public or private network interfaces found"

// createRequest gives public_net the API's defaults, which the schema's plain booleans lose.
type createRequest struct {
	schema.ServerCreateRequest
	PublicNet struct {
		EnableIPv4 *bool `json:"enable_ipv4"`
		EnableIPv6 *bool `json:"enable_ipv6"`
		IPv4       int64 `json:"ipv4"`
	} `json:"public_net"`
}

func orTrue(b *bool) bool { return b == nil || *b }

func (c *Cloud) createServer(_ *http.Request, req createRequest) (object, *apiError) {
	s := &Server{
		Name: req.Name, Status: Initializing, Created: time.Now(), UserData: req.UserData, SSHKeys: req.SSHKeys,
		Labels: lo.FromPtr(req.Labels), PlacementGroup: req.PlacementGroup,
		IPv4: orTrue(req.PublicNet.EnableIPv4), IPv6: orTrue(req.PublicNet.EnableIPv6), PrimaryIP: req.PublicNet.IPv4,
	}
	for _, firewall := range req.Firewalls {
		s.Firewalls = append(s.Firewalls, firewall.Firewall)
	}
	for _, check := range []func(*Server, createRequest) *apiError{
		c.checkFields, c.checkOffer, c.checkReferences, c.checkPrimaryIP, c.checkLimits,
	} {
		if err := check(s, req); err != nil {
			return nil, err
		}
	}

	fault := c.takeActionFault(commandCreate)
	switch left, limited := c.stock[offer{s.Type, s.Location}]; {
	case !limited:
	case left > 0:
		c.stock[offer{s.Type, s.Location}]--
	case c.lateStockOut, c.stockOutLeavesServer:
		fault = &ActionFault{Code: "resource_unavailable", Vanish: !c.stockOutLeavesServer}
	default:
		return nil, refuse(http.StatusPreconditionFailed, "resource_unavailable", "error during placement")
	}
	s.ID, s.free = c.nextID(), fault != nil && fault.Vanish
	c.servers = append(c.servers, s)
	c.assignPrimaryIP(s)
	create, next := c.beginCreate(s, req, fault)

	var password *string
	if len(s.SSHKeys) == 0 {
		password = new(RootPasswordPrefix + rand.Text())
	}
	return object{
		"server": filled(c.wireServer(s)), "action": filled(create),
		"next_actions": filled(next), "root_password": password,
	}, nil
}

func (c *Cloud) beginCreate(
	s *Server, req createRequest, fault *ActionFault,
) (first schema.Action, next []schema.Action) {
	var followers []*action
	takes := c.createTime()
	if fault != nil {
		takes = min(takes, c.startTime())
	}
	create := c.begin(commandCreate, s, takes, func() *schema.ActionError {
		s.Status = Off
		if fault == nil {
			if orTrue(req.StartAfterCreate) {
				s.Status = Starting
			}
			return nil
		}
		if fault.Vanish {
			c.remove(s.ID, s.Created.Add(takes))
		}
		for _, a := range followers {
			switch {
			case fault.CancelStart && a.Command == commandStart:
				c.cancelStart(s)
			case fault.Dangle:
				c.unschedule(a)
			default:
				c.finish(a, &schema.ActionError{Code: "action_failed", Message: "an earlier action failed"})
			}
		}
		return fault.actionError()
	})
	for _, network := range req.Networks {
		followers = append(followers, c.beginAttach(s, network, "", c.createTime()+c.attachTime()))
	}
	if orTrue(req.StartAfterCreate) {
		followers = append(followers, c.beginStart(s, c.opts.BootTime))
	}
	for _, a := range slices.Backward(followers) { // The API promises no order.
		next = append(next, a.Action)
	}
	return create.Action, next
}

func (c *Cloud) checkFields(s *Server, _ createRequest) *apiError {
	switch {
	case len(s.Name) > 63 || len(content.IsDNS1123Subdomain(strings.ToLower(s.Name))) > 0:
		return invalid("name", "must be a valid hostname")
	case len(s.UserData) > maxUserData:
		return invalid("user_data", "must be at most 32 KiB")
	case slices.ContainsFunc(c.servers, func(other *Server) bool { return strings.EqualFold(other.Name, s.Name) }):
		err := invalid("name", "is taken")
		err.status, err.code, err.message = http.StatusConflict, "uniqueness_error", "server name is already used"
		return err
	}
	return checkLabels(s.Labels)
}

func checkLabels(labels map[string]string) *apiError {
	for key, value := range labels {
		if len(content.IsLabelKey(key))+len(content.IsLabelValue(value)) > 0 ||
			strings.HasPrefix(key, "hetzner.cloud/") {
			return invalid("labels", "invalid label "+key)
		}
	}
	return nil
}

func (c *Cloud) checkOffer(s *Server, req createRequest) *apiError {
	serverType, location := c.serverType(req.ServerType), findLocation(c.locations, cmp.Or(req.Location, "fsn1"))
	if serverType == nil {
		return invalid("server_type", "the simulator has no such server type")
	}
	if location == nil {
		return invalid("location", "the simulator has no such location")
	}
	if offered := offeredIn(serverType, location.Name); offered == nil || retired(offered.DeprecatableResource) {
		return refuse(http.StatusUnprocessableEntity, "invalid_input", "unsupported location for server type")
	}
	image := find(c.images, func(i schema.Image) bool {
		return i.ID == req.Image.ID ||
			i.Name != nil && *i.Name == req.Image.Name && i.Architecture == serverType.Architecture
	})
	switch {
	case image == nil || image.Status != "available" || retired(image.DeprecatableResource):
		return invalid("image", "the simulator has no such image")
	case image.Architecture != serverType.Architecture:
		return invalid("image", "image has the wrong architecture")
	case int(image.DiskSize) > serverType.Disk:
		return invalid("image", "image disk is bigger than server type disk")
	}
	s.Type, s.Location, s.Image = serverType.Name, location.Name, image.ID
	return nil
}

func (c *Cloud) checkReferences(s *Server, req createRequest) *apiError {
	for i, id := range s.Firewalls {
		if !c.hasFirewall(id) {
			return invalid("firewalls", "firewall not found")
		}
		if slices.Contains(s.Firewalls[:i], id) {
			return refuse(http.StatusInternalServerError, "server_error", "internal server error")
		}
	}
	for _, id := range s.SSHKeys {
		if !slices.ContainsFunc(c.sshKeys, func(k schema.SSHKey) bool { return k.ID == id }) {
			return invalid("ssh_keys", "SSH key not found")
		}
	}
	isItsGroup := func(g schema.PlacementGroup) bool { return g.ID == s.PlacementGroup }
	if s.PlacementGroup != 0 && !slices.ContainsFunc(c.placementGroups, isItsGroup) {
		return invalid("placement_group", "placement group not found")
	}
	for _, id := range req.Networks {
		if c.network(id) == nil {
			return invalid("networks", "network not found")
		}
		if _, err := c.freeAddress(s, c.network(id), ""); err != nil {
			return err
		}
	}
	if orTrue(req.StartAfterCreate) && !s.IPv4 && !s.IPv6 && len(req.Networks) == 0 {
		return invalid("public_net", noInterface)
	}
	return nil
}

func (c *Cloud) checkLimits(s *Server, _ createRequest) *apiError {
	sharesGroup := func(other *Server) bool { return other.PlacementGroup == s.PlacementGroup }
	switch {
	case len(c.firewallsOf(s)) > firewallsPerServer:
		return invalid("firewalls", "at most 5 firewalls per server")
	case c.quota != Unlimited && len(c.servers) >= c.quota:
		details := object{"limits": []object{{"name": "project_limit"}}}
		return &apiError{http.StatusForbidden, "resource_limit_exceeded", "server limit reached", details}
	case c.addressQuota != Unlimited && s.ownAddresses() > 0 && c.addressesHeld()+s.ownAddresses() > c.addressQuota:
		details := object{"limits": []object{{"name": "primary_ip_limit"}}}
		return &apiError{http.StatusForbidden, "resource_limit_exceeded", "Primary IP limit exceeded", details}
	case s.PlacementGroup != 0 && len(c.serverIDs(sharesGroup)) >= placementGroupSize:
		return refuse(http.StatusUnprocessableEntity,
			"placement_group_member_limit_reached", fmt.Sprintf("placement group %d is full", s.PlacementGroup))
	}
	return nil
}
