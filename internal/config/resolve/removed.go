package resolve

import "github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"

// Removed describes a pool of which only servers are left. Nothing is ordered from it.
func (c *Config) Removed(pool string, offer config.Offer) *Group {
	choice := config.Choice{Offer: offer}
	return &Group{
		ID: pool, Choice: choice, Type: c.Type(offer.ServerType), Weight: 1,
		Pool: &config.Pool{Name: pool, Choices: []config.Choice{choice}},
	}
}
