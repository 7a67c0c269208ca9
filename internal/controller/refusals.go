package controller

import (
	"sync"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

const (
	// A refused step waits this long for a new config, and then asks for one again.
	resolveTime = time.Minute
	// resolvePatience is when a refusal stands although no new config has come.
	resolvePatience = 3 * time.Minute
)

// refusals are the steps that the API refused for something in their config. That
// may have been deleted and made again under its name, with another id. So a
// refusal stands only once the step has been tried with a newer config.
type refusals struct {
	mu    sync.Mutex
	byKey map[instance.Key]refusal
}

type refusal struct {
	spec        *resolve.Group
	phase       instance.Phase
	first, last time.Time
}

// stands notes a refusal, and reports whether it is the last word.
func (r *refusals) stands(in instance.Instance, spec *resolve.Group) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	known, ok := r.byKey[in.Key]
	if !ok || known.phase != in.Phase {
		known = refusal{spec: spec, phase: in.Phase, first: time.Now()}
	}
	known.last = time.Now()
	r.byKey[in.Key] = known
	return known.spec != spec || time.Since(known.first) >= resolvePatience
}

// awaitsConfig reports whether a step would only be refused again.
func (r *refusals) awaitsConfig(key instance.Key, spec *resolve.Group) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.byKey[key]
	return known.spec == spec && time.Since(known.last) < resolveTime
}

func (r *refusals) forget(key instance.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byKey, key)
}
