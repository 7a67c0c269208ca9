package simulator

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const (
	x86 = "x86"
	arm = "arm"

	euCentral = "eu-central"
)

var builtInLocations = []schema.Location{
	{ID: 1, Name: "fsn1", NetworkZone: euCentral},
	{ID: 2, Name: "nbg1", NetworkZone: euCentral},
	{ID: 3, Name: "hel1", NetworkZone: euCentral},
	{ID: 4, Name: "ash", NetworkZone: "us-east"},
	{ID: 5, Name: "hil", NetworkZone: "us-west"},
	{ID: 6, Name: "sin", NetworkZone: "ap-southeast"},
}

// findLocation takes an id or a name.
func findLocation(locations []schema.Location, ref string) *schema.Location {
	return find(locations, func(l schema.Location) bool { return l.Name == ref || strconv.FormatInt(l.ID, 10) == ref })
}

// priceList holds Hetzner's net prices in euros as of June 2026. For the
// larger US types the hourly price is the monthly one over 624, as for all
// others. The US prices of ccx13 and ccx53 are not known, so Europe's stand in.
var priceList = []struct {
	name                string
	cores, memory, disk int
	hourly, monthly     float64
	where               string
}{
	{"cx23", 2, 4, 40, .0088, 5.49, eu},
	{"cx33", 4, 8, 80, .0136, 8.49, eu},
	{"cx43", 8, 16, 160, .0256, 15.99, eu},
	{"cx53", 16, 32, 320, .0473, 29.49, eu},
	{"cax11", 2, 4, 40, .0096, 5.99, eu},
	{"cax21", 4, 8, 80, .0168, 10.49, eu},
	{"cax31", 8, 16, 160, .0336, 20.99, eu},
	{"cax41", 16, 32, 320, .0657, 40.99, eu},
	{"cpx11", 2, 2, 40, .0280, 17.49, us},
	{"cpx21", 3, 4, 80, .0513, 31.99, us},
	{"cpx31", 4, 8, 160, .1001, 62.49, us},
	{"cpx41", 8, 16, 240, .1931, 120.49, us},
	{"cpx51", 16, 32, 360, .3814, 237.99, us},
	{"cpx22", 2, 4, 80, .0312, 19.49, eu},
	{"cpx22", 2, 4, 80, .0425, 26.49, "sin"},
	{"cpx32", 4, 8, 160, .0569, 35.49, eu},
	{"cpx42", 8, 16, 320, .1114, 69.49, eu},
	{"cpx52", 12, 24, 480, .1610, 100.49, eu},
	{"cpx62", 16, 32, 640, .2083, 129.99, eu},
	{"ccx13", 2, 8, 80, .0689, 42.99, eu + " " + us},
	{"ccx23", 4, 16, 160, .1378, 85.99, eu},
	{"ccx23", 4, 16, 160, .1402, 87.49, us},
	{"ccx33", 8, 32, 240, .2219, 138.49, eu},
	{"ccx33", 8, 32, 240, .2259, 140.99, us},
	{"ccx43", 16, 64, 360, .4423, 275.99, eu},
	{"ccx43", 16, 64, 360, .4479, 279.49, us},
	{"ccx53", 32, 128, 600, .8550, 533.49, eu + " " + us},
	{"ccx63", 48, 192, 960, 1.3678, 853.49, eu + " " + us},
}

const (
	eu = "fsn1 nbg1 hel1"
	us = "ash hil"

	ipv4Hourly, ipv4Monthly = .0008, .50
	vatPercent              = 19
)

func price(net float64) schema.Price {
	format := func(amount float64) string { return strconv.FormatFloat(amount, 'f', 10, 64) }
	return schema.Price{Net: format(net), Gross: format(net * (100 + vatPercent) / 100)}
}

func serverTypes() (types []schema.ServerType) {
	for _, row := range priceList {
		if len(types) == 0 || types[len(types)-1].Name != row.name {
			t := schema.ServerType{
				ID: int64(100 + len(types)), Name: row.name, Cores: row.cores,
				Memory: float32(row.memory), Disk: row.disk,
				Architecture: x86, CPUType: "shared", StorageType: "local",
			}
			if strings.HasPrefix(row.name, "cax") {
				t.Architecture = arm
			}
			if strings.HasPrefix(row.name, "ccx") {
				t.CPUType = "dedicated"
			}
			types = append(types, t)
		}
		t := &types[len(types)-1]
		for name := range strings.FieldsSeq(row.where) {
			t.Prices = append(t.Prices, schema.PricingServerTypePrice{
				Location: name, PriceHourly: price(row.hourly), PriceMonthly: price(row.monthly),
			})
			t.Locations = append(t.Locations, schema.ServerTypeLocation{
				ID: findLocation(builtInLocations, name).ID, Name: name, Available: true,
			})
		}
	}
	return types
}

func systemImages() (images []schema.Image) {
	for _, image := range []struct {
		name     string
		x86, arm int64
	}{
		{"alma-10", 245249013, 245249165},
		{"debian-12", 114690387, 114690389},
		{"debian-13", 310554929, 310557660},
		{"rocky-9", 76766499, 103907769},
		{"ubuntu-22.04", 67794396, 103908130},
		{"ubuntu-24.04", 161547269, 161547270},
		{"ubuntu-26.04", 387894169, 387894171},
	} {
		base := schema.Image{
			Name: &image.name, Type: "system", Status: "available",
			DiskSize: 5, RapidDeploy: true, Created: &time.Time{},
		}
		base.ID, base.Architecture = image.x86, x86
		images = append(images, base)
		base.ID, base.Architecture = image.arm, arm
		images = append(images, base)
	}
	return images
}

// basePrices has Primary IPs but no Floating IPs, a shape on which hcloud-go's Pricing.Get panics.
func basePrices() schema.Pricing {
	ipv4 := schema.PricingPrimaryIP{Type: "ipv4"}
	for _, l := range builtInLocations {
		ipv4.Prices = append(ipv4.Prices, schema.PricingPrimaryIPTypePrice{
			Location: l.Name, PriceHourly: price(ipv4Hourly), PriceMonthly: price(ipv4Monthly),
		})
	}
	return schema.Pricing{
		Currency: "EUR", VATRate: strconv.Itoa(vatPercent), PrimaryIPs: []schema.PricingPrimaryIP{ipv4},
	}
}

// UpdateServerType changes a type as Hetzner might, to deprecate or reprice it.
func (c *Cloud) UpdateServerType(name string, change func(*schema.ServerType)) {
	defer c.enter()()
	t := c.serverType(schema.IDOrName{Name: name})
	// Answers that are being encoded still hold the old slices.
	t.Prices, t.Locations = slices.Clone(t.Prices), slices.Clone(t.Locations)
	change(t)
}

func (c *Cloud) serverType(ref schema.IDOrName) *schema.ServerType {
	return find(c.types, func(t schema.ServerType) bool { return t.ID == ref.ID || t.Name == ref.Name })
}

func offeredIn(t *schema.ServerType, location string) *schema.ServerTypeLocation {
	return find(t.Locations, func(l schema.ServerTypeLocation) bool { return l.Name == location })
}

func retired(r schema.DeprecatableResource) bool {
	return r.Deprecation != nil && time.Now().After(r.Deprecation.UnavailableAfter)
}

func find[T any](items []T, match func(T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return &items[i]
	}
	return nil
}
