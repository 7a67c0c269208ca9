package hetzner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hcloudapi"
)

const (
	// maxSteps is an attach and a power-on, and repeats for steps whose outcome went unseen.
	maxSteps = 6
	// fullNetworkAttempts allows for the API's passing false reports of a full subnet.
	fullNetworkAttempts = 3
	// lastWordWait is how long a vanished server's action gets to tell why.
	lastWordWait = time.Minute
)

var errVanished = errors.New("it disappeared before it ran")

// finish takes a server from whatever state it is in to attached and running,
// or else gives it up. It serves new servers and those found after a restart alike.
func (l *launch) finish(ctx context.Context, t *task) {
	err := l.bringUp(ctx, t)
	if err != nil && !errors.Is(err, errVanished) {
		// An error says nothing certain about the server, and a healthy one must not be deleted.
		l.look(ctx)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	in, g := l.in, l.in.group
	defer l.dispatch()
	if in.server.gone() && (err == nil || hcloudapi.ClassOf(err) == hcloudapi.NotFound) {
		err = errVanished // A step's 404 was about the server, then, and not the configuration.
	}
	if err == nil {
		l.delivered(in)
		return
	}
	err = fmt.Errorf("bring up %s, a %s in %s: %w", in.name, in.server.offer.ServerType, in.server.offer.Location, err)
	if causeOf(err).isShortage() {
		l.failQueue(g, err)
		g.window.probeUntil = time.Now().Add(setbackTTL)
	}
	l.abandon(in, err)
}

func (l *launch) bringUp(ctx context.Context, t *task) error {
	for range maxSteps {
		if err := l.await(ctx, t); err != nil {
			return err
		}
		var err error
		switch s := l.view(); {
		case s.gone():
			return errVanished
		case l.spec.Network != nil && !s.attached:
			err = l.step(ctx, func() (*hcloud.Action, error) { return l.attach(ctx, s.id) })
		case !s.booted():
			err = l.step(ctx, func() (*hcloud.Action, error) { return l.api.PowerOnServer(ctx, s.id) })
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
	return errors.New("attaching and starting it had no effect")
}

func (l *launch) view() (s server) {
	l.locked(func() { s = l.in.server })
	return s
}

// assume records what a write has done to the server, which saves reading it back.
func (l *launch) assume(change func(*server)) {
	l.locked(func() {
		change(&l.in.server)
		l.table.wrote(l.in)
	})
}

func (l *launch) attach(ctx context.Context, id int64) (*hcloud.Action, error) {
	action, err := l.api.AttachServer(ctx, id, l.spec.Network, l.spec.Subnet)
	if action == nil && err == nil {
		l.assume(func(s *server) { s.attached = true })
	}
	return action, err
}

// step starts an action. The server is paid for by now, so a token that has
// stopped working is waited out like any other passing fault.
func (l *launch) step(ctx context.Context, start func() (*hcloud.Action, error)) error {
	deadline := time.Now().Add(l.creationTimeout)
	return hcloudapi.Retry(ctx, func() error {
		action, err := start()
		if action != nil {
			l.actions = []*hcloud.Action{action}
		}
		return err
	}, func(err error, attempt int) bool {
		switch class := hcloudapi.ClassOf(err); class {
		case hcloudapi.RateLimited:
			return true
		case hcloudapi.NetworkFull:
			return attempt < fullNetworkAttempts
		default:
			return (class.Transient() || class == hcloudapi.Denied) && time.Now().Before(deadline)
		}
	})
}

// await returns when nothing is under way on the server any more. It goes by
// the server's actions while they can be polled, and by lists otherwise.
//
// The creation timeout runs anew for each step, and only once Hetzner has the
// request. Time spent waiting for the budget therefore fails nothing.
func (l *launch) await(ctx context.Context, t *task) error {
	actions := l.actions
	l.actions = nil
	var ended <-chan error
	if len(actions) > 0 {
		var stop func()
		ended, stop = l.watcher.Watch(actions...)
		defer stop()
	} else if !l.view().inMotion() {
		return nil
	}
	defer l.locked(func() { t.blind = false })
	timeout := time.After(l.creationTimeout)
	for {
		l.locked(func() { t.blind = ended == nil })
		select {
		case err := <-ended:
			if !errors.Is(err, hcloudapi.ErrLost) {
				return l.actionsEnded(actions, err)
			}
			ended = nil
		case <-t.news:
			switch s := l.view(); {
			case s.gone():
				return l.lastWord(ctx, actions)
			case s.booted() && (s.attached || l.spec.Network == nil), ended == nil && !s.inMotion():
				return nil
			}
		case <-timeout:
			l.look(ctx)
			if !l.view().inMotion() {
				return nil
			}
			return causedError{causeTimeout, fmt.Errorf("it is still %s after %s; raise %s if its image is slow to boot",
				l.view().status, l.creationTimeout, config.EnvCreationTimeout)}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *launch) actionsEnded(actions []*hcloud.Action, err error) error {
	if err != nil {
		return err
	}
	ran := func(command string) bool {
		return slices.ContainsFunc(actions, func(a *hcloud.Action) bool { return a.Command == command })
	}
	l.assume(func(s *server) {
		switch {
		case s.gone():
		case ran(hcloudapi.CommandAttach):
			s.attached = true
		case ran(hcloudapi.CommandStart):
			// A create's own attach goes unwatched. If it failed, the next list shows it.
			s.status, s.attached = hcloud.ServerStatusRunning, l.spec.Network != nil
		default:
			s.status = hcloud.ServerStatusOff
		}
	})
	return nil
}

// lastWord explains a server that vanished. Its first action may hold a stock error.
func (l *launch) lastWord(ctx context.Context, actions []*hcloud.Action) error {
	ended, stop := l.watcher.Watch(actions[:min(len(actions), 1)]...)
	defer stop()
	select {
	case err := <-ended:
		if err != nil && !errors.Is(err, hcloudapi.ErrLost) {
			return fmt.Errorf("%w: %w", errVanished, err)
		}
	case <-time.After(lastWordWait):
	case <-ctx.Done():
	}
	return errVanished
}

// look reads the server into the table, asking until it has an answer or lists have found it gone.
func (l *launch) look(ctx context.Context) {
	_ = hcloudapi.Retry(ctx, func() error {
		_, err := l.readServer(ctx, l.in)
		return err
	}, func(err error, attempt int) bool {
		return !l.view().gone() && l.logRetry(err, "Cannot read a server; still trying", l.in, attempt)
	})
}

// delivered ends an instance's creation.
func (m *manager) delivered(in *instance) {
	if in.phase != creating {
		return
	}
	g, o := in.group, in.order
	in.order = nil
	m.table.setPhase(in, running)
	m.log.Info("Server is running", "group", g.id, "server", in.name, "id", in.server.id)
	if o == nil {
		return
	}
	m.metrics.creationTime.WithLabelValues(g.pool.name).Observe(time.Since(o.placed).Seconds())
	if o.isRetry && o.setbacks == g.setbacks {
		g.setbackUntil, g.window.probeUntil = time.Time{}, time.Time{}
	}
}

// abandon gives up on a server: it is deleted, and a failed instance takes its
// place. A server that may have joined the cluster is only reported.
func (m *manager) abandon(in *instance, err error) {
	g := in.group
	if !in.server.gone() && (in.phase == running || in.joined || in.server.booted()) {
		if !in.faulty {
			in.faulty = true
			m.log.Error(err, "Keeping a server that may have joined the cluster", "group", g.id, "server", in.name, "id", in.server.id)
			m.countFailures(g, causeOf(err), 1)
		}
		m.delivered(in)
		return
	}
	standIn := &instance{name: m.freshName(g.pool), group: g, phase: creating}
	m.table.add(standIn)
	m.fail(g, err, standIn)
	m.discard(in)
}
