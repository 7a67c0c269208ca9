package cleanup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

// patience is how long the work may stand still. It outlasts the lock on a server that is created from a snapshot.
const patience = 5 * time.Minute

// Outcome is what became of a server that was to be deleted.
type Outcome string

// The outcomes.
const (
	// Deleted includes a server that someone else has deleted meanwhile.
	Deleted   Outcome = "deleted"
	Protected Outcome = "protected"
	// Relabelled is a server that has left the selection since it was listed.
	Relabelled Outcome = "relabelled"
	Failed     Outcome = "failed"
)

// Delete deletes the survey's servers and no others, notes each one's outcome, and writes a line for each to progress.
// It fails if a selected server is left that is not protected.
func (s *Survey) Delete(ctx context.Context, api *hetznerapi.Client, progress io.Writer) error {
	if len(s.Servers) == 0 {
		return nil
	}
	err := s.deleteEach(ctx, api, progress)
	if err == nil {
		err = s.confirm(ctx, api)
	}
	fmt.Fprintln(progress, s.summary())
	if err != nil {
		return fmt.Errorf("%w; run cleanup again for the servers that are left", err)
	}
	return nil
}

// deleteEach sends one request at a time, which leaves most of the project's budget to others.
// A server that cannot be deleted yet goes to the end of the queue.
func (s *Survey) deleteEach(ctx context.Context, api *hetznerapi.Client, progress io.Writer) error {
	backoff, lastProgress := hetznerapi.Backoff(), time.Now()
	for queue := slices.Clone(s.Servers); len(queue) > 0; {
		server := queue[0]
		queue = queue[1:]
		outcome, err := s.deleteOne(ctx, api, server.ID)
		switch class := hetznerapi.ClassOf(err); {
		case err != nil && ctx.Err() != nil:
			return context.Cause(ctx)
		case class == hetznerapi.Denied, class.Transient() && time.Since(lastProgress) >= patience:
			server.Outcome, server.Error = Failed, err.Error()
			return fmt.Errorf("delete server %s: %w", server.Name, err)
		case class.Transient():
			fmt.Fprintf(progress, "%s: %v; trying again\n", server.Name, err)
			queue = append(queue, server)
			_ = hetznerapi.Sleep(ctx, backoff.Step()) // The next request fails for the same reason.
			continue
		case err != nil:
			server.Error = err.Error()
		}
		server.Outcome, backoff, lastProgress = outcome, hetznerapi.Backoff(), time.Now()
		fmt.Fprintf(progress, "[%d/%d] %s: %s\n", len(s.Servers)-len(queue), len(s.Servers), server.Name, server.fate())
	}
	return nil
}

// deleteOne reads the server first, as the survey may be minutes old.
func (s *Survey) deleteOne(ctx context.Context, api *hetznerapi.Client, id int64) (Outcome, error) {
	current, err := api.Server(ctx, id)
	switch {
	case err != nil:
		return Failed, err
	case current == nil, current.Status == hcloud.ServerStatusDeleting:
		return Deleted, nil
	case !s.Selection.selects(current.Labels):
		return Relabelled, nil
	case current.Protection.Delete:
		return Protected, nil
	}
	switch err := api.DeleteServer(ctx, id); {
	case hetznerapi.ClassOf(err) == hetznerapi.Protected:
		return Protected, nil
	case err != nil:
		return Failed, err
	}
	return Deleted, nil
}

// confirm lists the servers until the deleted ones have gone, since Hetzner can accept a deletion and then fail it.
func (s *Survey) confirm(ctx context.Context, api *hetznerapi.Client) error {
	for backoff, start := hetznerapi.Backoff(), time.Now(); ; {
		found, err := list(ctx, api)
		if err != nil {
			return err
		}
		going := slices.ContainsFunc(s.Servers, func(server *Server) bool { return found[server.ID].Gone() })
		if !going || time.Since(start) >= patience {
			return s.judge(found)
		}
		if hetznerapi.Sleep(ctx, backoff.Step()) != nil {
			return context.Cause(ctx)
		}
	}
}

// judge compares the outcomes with the servers that the project holds at the end.
func (s *Survey) judge(found map[int64]instance.Server) error {
	for _, server := range s.Servers {
		if found[server.ID].Exists() && server.Outcome == Deleted {
			server.Outcome, server.Error = Failed, "Hetzner accepted the deletion, but the server is still there"
		}
		delete(found, server.ID)
	}
	if failed := s.with(Failed); len(failed) > 0 {
		return fmt.Errorf("could not delete %s, such as %s: %s",
			wording.Count(len(failed), "server"), failed[0].Name, failed[0].Error)
	}
	for _, other := range found {
		if s.Selection.selects(other.Labels) && !other.Gone() {
			return errors.New("server " + other.Name + " has appeared meanwhile; stop the autoscaler if it still runs")
		}
	}
	return nil
}

func (s *Survey) with(outcome Outcome) []*Server {
	return lo.Filter(s.Servers, func(server *Server, _ int) bool { return server.Outcome == outcome })
}
