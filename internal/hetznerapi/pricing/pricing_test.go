package pricing_test

import (
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi/pricing"
)

const rounding = 1e-9

// Gross prices are absurd throughout, so that taking one shows.
const gross = "999"

func in(location, hourly, monthly string) hcloud.ServerTypeLocationPricing {
	return hcloud.ServerTypeLocationPricing{
		Location: &hcloud.Location{Name: location},
		Hourly:   hcloud.Price{Net: hourly, Gross: gross}, Monthly: hcloud.Price{Net: monthly, Gross: gross},
	}
}

func serverType(cores int, gib float32, prices ...hcloud.ServerTypeLocationPricing) *hcloud.ServerType {
	return &hcloud.ServerType{Name: "cx23", Cores: cores, Memory: gib, Pricings: prices}
}

func address(kind, location, hourly, monthly string) schema.PricingPrimaryIP {
	return schema.PricingPrimaryIP{Type: kind, Prices: []schema.PricingPrimaryIPTypePrice{{
		Location: location, PriceHourly: schema.Price{Net: hourly, Gross: gross},
		PriceMonthly: schema.Price{Net: monthly, Gross: gross},
	}}}
}

func TestEveryHourBegunIsBilledUpToTheMonthlyCap(t *testing.T) {
	const month = 730 * time.Hour
	price := pricing.Price{Hourly: 0.01, Monthly: 6}
	for name, tc := range map[string]struct {
		span time.Duration
		want float64
	}{
		"a negative span":         {-time.Hour, 0},
		"no time":                 {0, 0},
		"a moment":                {time.Nanosecond, 0.01},
		"an hour exactly":         {time.Hour, 0.01},
		"just over an hour":       {time.Hour + time.Second, 0.02},
		"just below the cap":      {599 * time.Hour, 5.99},
		"beyond the cap":          {700 * time.Hour, 6},
		"a month":                 {month, 6},
		"a month and a moment":    {month + time.Second, 6.01},
		"the second month capped": {month + 700*time.Hour, 12},
		"a year":                  {12 * month, 72},
	} {
		t.Run(name, func(t *testing.T) { require.InDelta(t, tc.want, price.For(tc.span), rounding) })
	}
}

func TestServerCostsItsTypeAndItsAddressInItsLocation(t *testing.T) {
	list, err := pricing.NewList(schema.Pricing{PrimaryIPs: []schema.PricingPrimaryIP{
		address("ipv4", "fsn1", "0.0008", "0.50"),
		address("ipv4", "sin", "0.0010", "0.60"), address("ipv6", "fsn1", "7", "7"),
	}})
	require.NoError(t, err)
	cx23 := serverType(2, 4, hcloud.ServerTypeLocationPricing{}, // An entry may lack its location.
		in("fsn1", "0.0088", "5.49"), in("sin", "0.0200", "12.00"), in("hel1",
			"0.0090", "5.60"), in("ash", "", "5"), in("hil", "0.01", "5,49"))

	for name, tc := range map[string]struct {
		location   string
		publicIPv4 bool
		want       pricing.Price
		says       string
	}{
		"bare": {location: "fsn1", want: pricing.Price{Hourly: 0.0088, Monthly: 5.49}},
		"with an address": {
			location: "fsn1", publicIPv4: true, want: pricing.Price{Hourly: 0.0096, Monthly: 5.99},
		},
		"elsewhere": {
			location: "sin", publicIPv4: true, want: pricing.Price{Hourly: 0.021, Monthly: 12.6},
		},
		"bare, where no address is": {location: "hel1", want: pricing.Price{Hourly: 0.009, Monthly: 5.6}},
		"an address without a price": {
			location: "hel1", publicIPv4: true, says: "no price for an IPv4 address in hel1",
		},
		"a location without a price":   {location: "nbg1", says: "no price for cx23 in nbg1"},
		"an empty hourly price":        {location: "ash", says: `parsing ""`},
		"a monthly price of no number": {location: "hil", publicIPv4: true, says: `parsing "5,49"`},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := list.Server(cx23, tc.location, tc.publicIPv4)
			if tc.says != "" {
				require.ErrorContains(t, err, tc.says)
				return
			}
			require.NoError(t, err)
			require.InDelta(t, tc.want.Hourly, got.Hourly, rounding)
			require.InDelta(t, tc.want.Monthly, got.Monthly, rounding)
		})
	}
}

func TestListHoldsTheCurrencyAndIPv4Prices(t *testing.T) {
	list, err := pricing.NewList(schema.Pricing{Currency: "USD", PrimaryIPs: []schema.PricingPrimaryIP{
		address("ipv4", "fsn1", "0.0010", "0.6000000000"), address("ipv6", "fsn1", "", ""),
	}})
	require.NoError(t, err)
	require.Equal(t, "USD", list.Currency)
	require.Equal(t, pricing.Price{Hourly: 0.001, Monthly: 0.6}, list.IPv4("fsn1"))
	require.Zero(t, list.IPv4("sin"))
}

func TestListThatWouldUnderstateCostsIsRefused(t *testing.T) {
	for name, tc := range map[string]struct {
		addresses []schema.PricingPrimaryIP
		says      string
	}{
		"empty":     {nil, "no IPv4 price"},
		"only IPv6": {[]schema.PricingPrimaryIP{address("ipv6", "fsn1", "0", "0")}, "no IPv4 price"},
		"not numbers": {[]schema.PricingPrimaryIP{
			address("ipv4", "fsn1", "0.0008", "0.50"), address("ipv4", "sin", "free", "0.50"),
		}, "IPv4 price in sin"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := pricing.NewList(schema.Pricing{PrimaryIPs: tc.addresses})
			require.ErrorContains(t, err, tc.says)
		})
	}
}

func TestLowestRatesAreTheCheapestCoreAndTheCheapestGiB(t *testing.T) {
	for name, tc := range map[string]struct {
		types []*hcloud.ServerType
		want  *pricing.Rates
	}{
		"half the price for each": {
			[]*hcloud.ServerType{serverType(2, 4, in("fsn1", "8", "0"))}, &pricing.Rates{Core: 2, GiB: 1},
		},
		"the cheapest location": {[]*hcloud.ServerType{
			serverType(2, 4, in("sin", "16", "0"), in("fsn1", "8", "0"), in("ash", "12", "0")),
		}, &pricing.Rates{Core: 2, GiB: 1}},
		"from different types": {
			[]*hcloud.ServerType{serverType(8, 4, in("fsn1", "8", "0")), serverType(2, 16, in("fsn1", "8", "0"))},
			&pricing.Rates{Core: 0.5, GiB: 0.25},
		},
		"free and unreadable prices do not count": {
			[]*hcloud.ServerType{serverType(2, 4, in("fsn1", "0", "0"), in("ash", "1", "n/a"), in("sin", "8", "0"))},
			&pricing.Rates{Core: 2, GiB: 1},
		},
		"no types":           {nil, nil},
		"no prices":          {[]*hcloud.ServerType{serverType(2, 4)}, nil},
		"no type has a core": {[]*hcloud.ServerType{serverType(0, 4, in("fsn1", "8", "0"))}, nil},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, tc.want, pricing.LowestRates(tc.types)) })
	}
}
