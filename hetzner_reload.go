package hetzner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hcloudapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/plan"
)

// A rejected file is tried again, ever more rarely: the firewall that it names
// may be created a moment later.
const firstReloadRetry, lastReloadRetry = 30 * time.Second, 15 * time.Minute

// The values of the reload metrics' file label.
const tokenFile, configFile = "token", "config"

// rejection remembers a bad file, so that it is neither resolved nor reported at every reading.
type rejection struct {
	digest config.Digest
	retry  time.Time
	pause  time.Duration
	// unchecked is set if the last try ended in an uncheckedError.
	unchecked bool
}

// uncheckedError is an outage, which says nothing about the file.
type uncheckedError struct{ cause error }

func (e uncheckedError) Error() string {
	return "the API cannot check it yet, so it is tried again shortly: " + e.cause.Error()
}

// reload runs load for changed content, and keeps account of its failure.
func (u *upkeep) reload(ctx context.Context, file string, r *rejection, changed bool, digest config.Digest, load func() error) {
	var err error
	if changed {
		if digest != r.digest {
			*r = rejection{digest: digest}
		}
		if time.Now().Before(r.retry) {
			return
		}
		if err = load(); ctx.Err() != nil {
			return
		}
	}
	if err == nil {
		*r = rejection{}
		u.metrics.reloadFailing.WithLabelValues(file).Set(0)
		return
	}
	u.metrics.reloadFailing.WithLabelValues(file).Set(1)
	u.metrics.reloadFailures.WithLabelValues(file).Inc()
	_, unchecked := errors.AsType[uncheckedError](err)
	if r.pause == 0 || unchecked != r.unchecked {
		u.log.Error(err, "Rejected a changed file; the last good one stays in effect", "file", file)
	}
	r.unchecked, r.pause = unchecked, min(max(2*r.pause, firstReloadRetry), lastReloadRetry)
	if unchecked {
		r.pause = firstReloadRetry
	}
	r.retry = time.Now().Add(r.pause)
}

func (u *upkeep) reloadToken(ctx context.Context) {
	path := u.latest.TokenFile
	if path == "" {
		return
	}
	token, err := config.ReadToken(path)
	u.reload(ctx, tokenFile, &u.token, token != u.api.Token(), sha256.Sum256([]byte(token)), func() error {
		if err == nil {
			err = u.api.SwitchToken(ctx, token)
		}
		if hcloudapi.ClassOf(err).Transient() {
			return uncheckedError{err}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", config.EnvTokenFile, err)
		}
		u.log.Info("Reloaded the API token")
		return nil
	})
}

func (u *upkeep) reloadConfig(ctx context.Context) {
	path := u.latest.File
	if path == "" {
		return
	}
	digest, _ := config.DigestFile(path) // An unreadable file counts as changed, and loading says why.
	u.reload(ctx, configFile, &u.config, digest != u.latest.FileDigest, digest, func() error {
		next, problems, err := u.loadPlan(ctx)
		if err == nil {
			u.log.Info("Reloaded the cluster config")
			u.stage(next, problems)
		}
		return err
	})
}

// loadPlan accepts what start-up would, except a file that would stop a node group from growing.
func (u *upkeep) loadPlan(ctx context.Context) (*plan.Plan, config.Problems, error) {
	cfg, problems := config.Load(u.source)
	// The token file is reloaded, and reported, on its own.
	problems = problems.Without(config.EnvTokenFile)
	if err := problems.Err(cfg.Strict); err != nil {
		return nil, nil, err
	}
	next, found := u.resolver.Resolve(ctx, cfg, u.latest)
	problems = append(problems, found...)
	err := problems.Err(cfg.Strict)
	if next == nil {
		return nil, nil, uncheckedError{err}
	}
	if err != nil {
		return nil, nil, err
	}
	for _, g := range next.All() {
		if !wasBlocked(u.latest, g) {
			err = errors.Join(err, g.Blocked)
		}
	}
	return next, problems, err
}
