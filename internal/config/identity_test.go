package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

func TestAGeneratedIdentityIsToldFromAGivenName(t *testing.T) {
	const uid = "6f1c2a9e-03b4-4d57-8a60-b1d2c3e4f5a6"
	for id, given := range map[config.Identity]bool{
		"":                            false,
		config.GeneratedIdentity(uid): false,
		"production":                  true,
		"uid-production":              true,
		uid:                           true,
	} {
		assert.Equal(t, given, id.IsGiven(), "%q", id)
		assert.True(t, config.ValidLabelValue(string(id)), "%q", id)
	}
}
