package controller

import (
	"errors"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

var causeByClass = map[hetznerapi.Class]instance.Cause{
	hetznerapi.OutOfStock:         instance.CauseStock,
	hetznerapi.Quota:              instance.CauseQuota,
	hetznerapi.PlacementGroupFull: instance.CausePlacementGroup,
	hetznerapi.NetworkFull:        instance.CauseNetwork,
	hetznerapi.Denied:             instance.CauseDenied,
}

var symptomByClass = map[hetznerapi.Class]instance.Symptom{
	hetznerapi.NotFound:  instance.NotFound,
	hetznerapi.NameTaken: instance.NameInUse,
}

// failureOf gives an error of the API its cause.
func failureOf(err error) *instance.Failure {
	cause, known := causeByClass[hetznerapi.ClassOf(err)]
	switch {
	case blamesConfig(err):
		cause = instance.CauseConfig
	case !known:
		cause = instance.CauseAPI
	}
	symptom := symptomByClass[hetznerapi.ClassOf(err)]
	if errors.Is(err, hetznerapi.ErrCanceled) {
		symptom = instance.StartCanceled
	}
	return &instance.Failure{Cause: cause, Symptom: symptom, Err: err}
}

// blamesConfig takes only Hetzner's word for it; a proxy's plain 400 or 404 says nothing of the configuration.
func blamesConfig(err error) bool {
	_, fromHetzner := errors.AsType[hcloud.Error](err)
	class := hetznerapi.ClassOf(err)
	return fromHetzner && (class == hetznerapi.Invalid || class == hetznerapi.NotFound)
}
