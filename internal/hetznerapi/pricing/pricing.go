// Package pricing works out what servers cost, net, in the account's currency.
package pricing

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// Price is an hourly rate with a monthly cap.
type Price struct {
	Hourly, Monthly float64
}

// For returns the bill for a span of time: every hour begun, up to the cap in each month.
func (p Price) For(span time.Duration) float64 {
	const hoursPerMonth = 730
	hours := math.Ceil(max(span, 0).Hours())
	months := math.Floor(hours / hoursPerMonth)
	return months*p.Monthly + min((hours-months*hoursPerMonth)*p.Hourly, p.Monthly)
}

func parse(hourly, monthly string) (Price, error) {
	h, hourlyErr := strconv.ParseFloat(hourly, 64)
	m, monthlyErr := strconv.ParseFloat(monthly, 64)
	return Price{h, m}, errors.Join(hourlyErr, monthlyErr)
}

// OfType returns the price of a bare server. Every server carries its type's
// prices, so this works for retired types too.
func OfType(serverType *hcloud.ServerType, location string) (Price, error) {
	for _, p := range serverType.Pricings {
		if p.Location != nil && p.Location.Name == location {
			return parse(p.Hourly.Net, p.Monthly.Net)
		}
	}
	return Price{}, fmt.Errorf("the API has no price for %s in %s", serverType.Name, location)
}

// List adds to the types' prices what only the price list knows.
type List struct {
	Currency string
	ipv4     map[string]Price // by location
}

// NewList reads the API's price list.
func NewList(pricing schema.Pricing) (*List, error) {
	list := &List{Currency: pricing.Currency, ipv4: map[string]Price{}}
	for _, ip := range pricing.PrimaryIPs {
		if ip.Type != string(hcloud.PrimaryIPTypeIPv4) {
			continue
		}
		for _, p := range ip.Prices {
			price, err := parse(p.PriceHourly.Net, p.PriceMonthly.Net)
			if err != nil {
				return nil, fmt.Errorf("IPv4 price in %s: %w", p.Location, err)
			}
			list.ipv4[p.Location] = price
		}
	}
	if len(list.ipv4) == 0 {
		return nil, errors.New("the price list has no IPv4 price")
	}
	return list, nil
}

// IPv4 returns the price of a public IPv4 address.
func (l *List) IPv4(location string) Price { return l.ipv4[location] }

// Server returns the price of a server, with or without a public IPv4 address.
func (l *List) Server(serverType *hcloud.ServerType, location string, publicIPv4 bool) (Price, error) {
	price, err := OfType(serverType, location)
	if err != nil || !publicIPv4 {
		return price, err
	}
	address, ok := l.ipv4[location]
	if !ok {
		return Price{}, fmt.Errorf("the API has no price for an IPv4 address in %s", location)
	}
	return Price{price.Hourly + address.Hourly, price.Monthly + address.Monthly}, nil
}

// Rates are hourly prices for the parts of a server.
type Rates struct {
	Core, GiB float64
}

// LowestRates returns the cheapest core and GiB among types, putting half of a
// server's price on its cores and half on its memory. It is nil if none has a price.
func LowestRates(types []*hcloud.ServerType) *Rates {
	rates := Rates{math.Inf(1), math.Inf(1)}
	for _, t := range types {
		for _, p := range t.Pricings {
			if price, err := parse(p.Hourly.Net, p.Monthly.Net); err == nil && price.Hourly > 0 {
				rates.Core = min(rates.Core, price.Hourly/2/float64(t.Cores))
				rates.GiB = min(rates.GiB, price.Hourly/2/float64(t.Memory))
			}
		}
	}
	if math.IsInf(rates.Core+rates.GiB, 1) {
		return nil
	}
	return &rates
}
