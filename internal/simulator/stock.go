package simulator

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// StockPath takes a PUT of a number or "unlimited", with /<type> or /<type>/<location> after it.
const StockPath = ControlPath + "stock"

type offer struct{ serverType, location string }

// SellOut is SetStock to zero. It is false if the type is not offered there.
func (c *Cloud) SellOut(serverType, location string) (offered bool) {
	return len(c.SetStock(serverType, location, 0)) > 0
}

// SetLateStockOut makes a sold-out create succeed as a request and fail as an action.
func (c *Cloud) SetLateStockOut(late bool) {
	defer c.enter()()
	c.lateStockOut = late
}

// SetStockOutLeavesServer makes a sold-out create fail as an action, and leave a server that is off and billed.
func (c *Cloud) SetStockOutLeavesServer(leaves bool) {
	defer c.enter()()
	c.stockOutLeavesServer = leaves
}

// SetStock sets how many more servers of a type can be had in a location, or in each if that is empty.
func (c *Cloud) SetStock(serverType, location string, n int) (changed []string) {
	defer c.enter()()
	t := c.serverType(schema.IDOrName{Name: serverType})
	if t == nil {
		return nil
	}
	for _, l := range t.Locations {
		if location != "" && location != l.Name {
			continue
		}
		c.stock[offer{serverType, l.Name}], changed = n, append(changed, l.Name)
		if n == Unlimited {
			delete(c.stock, offer{serverType, l.Name})
		}
	}
	return changed
}

func (c *Cloud) putStock(r *http.Request, body string) (status int, answer string) {
	amount := strings.ToLower(body)
	n, err := strconv.Atoi(amount)
	if amount == "unlimited" {
		n = Unlimited
	} else if err != nil || n < 0 {
		return http.StatusBadRequest, "send how many more servers can be had: 0, another whole number, or unlimited"
	}
	serverType := strings.ToLower(r.PathValue("type"))
	changed := c.SetStock(serverType, strings.ToLower(r.PathValue("location")), n)
	if len(changed) == 0 {
		return http.StatusNotFound, "the simulator has no such type, or not there; write it like " +
			StockPath + "/cx23/fsn1"
	}
	return http.StatusOK, fmt.Sprintf("stock of %s in %s: %s", serverType, strings.Join(changed, ", "), amount)
}
