package reload

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

// File is a file that can be reloaded, and the value of a metric label.
type File string

// The files.
const (
	TokenFile  File = "token"
	ConfigFile File = "config"
)

// Files lists them all.
var Files = []File{TokenFile, ConfigFile}

func (r *Reloader) reloadFiles(ctx context.Context) {
	listed, done := r.provider.Reading()
	if path := r.latest.TokenFile; path != "" {
		token, err := config.ReadToken(path)
		changed := token != r.api.Token()
		load := func() error { return r.loadToken(ctx, token, listed, err) }
		r.reload(ctx, TokenFile, &r.tokenFile, changed, sha256.Sum256([]byte(token)), load)
	}
	if path := r.latest.File; path != "" {
		digest, _ := config.DigestFile(path) // An unreadable file counts as changed, and loading says why.
		load := func() error { return r.loadConfig(ctx) }
		r.reload(ctx, ConfigFile, &r.configFile, digest != r.latest.FileDigest, digest, load)
	}
	// A changed file that could not be checked may lower a limit, which the last leader already kept to.
	// So a replica that takes the lead must wait for it.
	if r.configFile.verdict != inOutage {
		done()
	}
}

// reload runs load for changed content, and keeps account of its failure.
func (r *Reloader) reload(
	ctx context.Context, file File, last *fileState, changed bool, digest config.Digest, load func() error,
) {
	var err error
	if changed {
		if !last.isDue(digest, time.Now()) {
			return
		}
		err = load()
	}
	if ctx.Err() != nil {
		return
	}
	next, isNews := last.after(digest, verdictOf(err), time.Now())
	*last = next
	r.rejected.Delete(file)
	if err != nil {
		r.rejected.Store(file, true)
		r.provider.Rejected(file)
	}
	if isNews {
		r.log.Error(err, "Rejected a changed file; the last good one stays in effect", "file", file)
	}
}

// loadConfig accepts what start-up would, except a file that would stop a node group from growing.
func (r *Reloader) loadConfig(ctx context.Context) error {
	loaded := r.resolver.Reload(ctx, r.latest)
	err := loaded.Err()
	switch {
	case loaded.APIErr != nil:
		return uncheckedError{loaded.APIErr}
	case err != nil:
		return err
	case loaded.Resolved.LacksPrices() && !r.latest.LacksPrices():
		return uncheckedError{fmt.Errorf("maxMonthlyCost would stop every order while %w", loaded.Resolved.PricesErr)}
	}
	wasBlocked := blockedGroups(r.latest)
	for _, g := range loaded.Resolved.All() {
		if !wasBlocked[g.ID] {
			err = errors.Join(err, g.Blocked)
		}
	}
	if err == nil {
		r.log.Info("Reloaded the cluster config")
		r.stage(loaded)
	}
	return err
}

func (r *Reloader) loadToken(ctx context.Context, token config.Secret, listed bool, err error) error {
	if err == nil {
		err = r.checkToken(ctx, token, listed)
	}
	if hetznerapi.ClassOf(err).Transient() {
		return uncheckedError{err}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", config.EnvTokenFile, err)
	}
	r.api.SwitchToken(token)
	r.log.Info("Reloaded the API token")
	return nil
}

// RejectedFiles returns the files that have changed, and are not in effect.
func (r *Reloader) RejectedFiles() (files []string) {
	for _, file := range Files {
		if _, rejected := r.rejected.Load(file); rejected {
			files = append(files, string(file))
		}
	}
	return files
}
