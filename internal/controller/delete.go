package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

const (
	// DeletePatience outlasts the lock of a volume being detached after a drain.
	DeletePatience = 25 * time.Second

	maxConcurrentDeletes = 10
)

var errRelabelled = errors.New("its labels no longer make it a member, so it is left alone")

// deletion is one server that the autoscaler is waiting to see deleted.
type deletion struct {
	instance.Instance
	// err is the last thing that the API said, or else why it was never asked.
	err error
	// unclear is set if an attempt may have worked.
	unclear, done bool
	// checked is set once a reading has shown that the server is still a member.
	checked bool
}

// Delete deletes servers before ctx ends, or not at all. After an error the
// autoscaler lets pods back onto the node, so a later try could kill them.
func (c *Controller) Delete(ctx context.Context, removals []fleet.Removal) error {
	var pending []*deletion
	for _, removal := range removals {
		if in, _ := c.Fleet.Get(removal.Key); in.Phase == instance.Booting || in.Phase == instance.Running {
			pending = append(pending, &deletion{Instance: in})
		}
	}
	all := len(pending)
	for backoff, first := hetznerapi.Backoff(), true; ; first = false {
		c.deleteRound(ctx, pending, first)
		pending = slices.DeleteFunc(pending, func(d *deletion) bool { return d.done })
		if !slices.ContainsFunc(pending, (*deletion).worthRetrying) || hetznerapi.Sleep(ctx, backoff.Step()) != nil {
			return c.deletionsFailed(pending, all)
		}
	}
}

func (d *deletion) worthRetrying() bool { return hetznerapi.ClassOf(d.err).Transient() }

// deleteRound tries each deletion once. A round of retries ends early if they keep failing.
func (c *Controller) deleteRound(ctx context.Context, pending []*deletion, first bool) {
	var round errgroup.Group
	round.SetLimit(maxConcurrentDeletes)
	var failures atomic.Int32
	for _, d := range pending {
		round.Go(func() error {
			if first || d.worthRetrying() && failures.Load() < maxConcurrentDeletes {
				c.deleteOnce(ctx, d)
				if !d.done {
					failures.Add(1)
				}
			}
			return nil
		})
	}
	_ = round.Wait()
}

func (c *Controller) deleteOnce(ctx context.Context, d *deletion) {
	err := c.checkAndDelete(ctx, d)
	class := hetznerapi.ClassOf(err)
	if err == nil {
		c.Fleet.Report(d.Key, instance.Deleted{})
		d.done = true
		return
	}
	if d.Phase == instance.Booting && class.Transient() {
		// It holds no pods, and its creation may lock it for minutes. The autoscaler's
		// word stands for as long as this call would have kept trying.
		c.Fleet.Report(d.Key, instance.DiscardOrdered{Until: time.Now().Add(DeletePatience)})
		d.Instance, _ = c.Fleet.Get(d.Key)
		d.done = d.Phase != instance.Running
	}
	d.unclear = d.unclear || d.checked && class == hetznerapi.Unclear
	if d.err == nil || ctx.Err() == nil {
		d.err = err
	}
}

// checkAndDelete reads the server first, as the last list may be minutes old.
func (c *Controller) checkAndDelete(ctx context.Context, d *deletion) error {
	if !d.checked {
		found, err := c.Read(hetznerapi.Urgently(ctx), d.Instance)
		if found == nil {
			return err
		}
		if !d.StillOwns(instance.Summarize(found), c.Fleet.Identity()) {
			return errRelabelled
		}
		d.checked = true
	}
	return c.api.DeleteServer(ctx, d.Server.ID)
}

// deletionsFailed reports the failures as one, by the first that the API explained.
func (c *Controller) deletionsFailed(failed []*deletion, all int) error {
	if len(failed) == 0 {
		return nil
	}
	for _, d := range failed {
		c.DeleteFailed(d.Pool)
		if d.unclear {
			c.Fleet.Report(d.Key, instance.DeleteUnanswered{})
		}
	}
	isExplained := func(d *deletion) bool { return !errors.Is(d.err, context.DeadlineExceeded) }
	d := failed[max(slices.IndexFunc(failed, isExplained), 0)]
	err := fmt.Errorf("delete server %s (%d): %w", d.Name, d.Server.ID, d.err)
	c.Log.Error(d.err, "Could not delete a server", "group", d.Group,
		"server", d.Name, "id", d.Server.ID, "failed", len(failed), "of", all)
	if len(failed) > 1 {
		return fmt.Errorf("%d of %d deletions failed, such as: %w", len(failed), all, err)
	}
	return err
}
