package hetzner

import (
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// deletionGrace is how long a server may outlive an accepted deletion before that counts as failed.
const deletionGrace = 2 * time.Minute

// observe takes in what the API said about a server, in answer to a request sent at the given tick.
func (m *manager) observe(s server, sent tick) {
	in := m.table.byServer[s.id]
	switch {
	case in == nil:
		m.discover(s)
		return
	case in.written > sent:
		return
	case s.gone():
		m.observeGone(in)
		return
	}
	in.missed = 0
	stillOurs := s.pool == in.group.pool.name && (s.owner == config.Ours || s.owner == config.Unclaimed && in.joined)
	if !stillOurs && !in.discarded {
		m.log.Info("A server's labels no longer make it a member; leaving it alone", "group", in.group.id, "server", s.name, "id", s.id)
		in.cancelTask()
		m.table.remove(in)
		m.discover(s)
		return
	}

	in.server = s
	if g := in.group.pool.groupFor(s.offer); g != in.group && in.order == nil {
		m.table.update(in, func() { in.group = g }) // It was rescaled.
	}
	switch {
	case in.task != nil:
		signal(in.task.news)
	case in.phase != deleting:
		m.classify(in)
	case time.Since(in.deleted) > deletionGrace:
		m.log.Error(nil, "A deleted server is still there", "group", in.group.id, "server", s.name, "id", s.id)
		m.classify(in)
	}
}

// observeGone takes in that an instance's server no longer exists.
func (m *manager) observeGone(in *instance) {
	in.server.status = hcloud.ServerStatusDeleting
	if in.phase == creating && in.task != nil {
		signal(in.task.news) // Its task reports the shortfall.
		return
	}
	if in.phase != deleting {
		m.log.Info("A server is gone", "group", in.group.id, "server", in.name, "id", in.server.id)
		m.markDeleting(in)
		m.table.wrote(in)
	}
}

// discover enters a server that is new to the table, if it is a member.
func (m *manager) discover(s server) {
	p := m.poolByName[s.pool]
	if ordered := m.table.byName[nameKey(s.name)]; ordered != nil && ordered.phase == creating {
		// The list has overtaken the answer to the create. If the labels are
		// wrong, that answer deals with it.
		if p == ordered.group.pool && s.owner == config.Ours {
			m.table.update(ordered, func() { ordered.server = s })
		}
		return
	}
	if p != nil && s.owner == config.Ours {
		m.admit(p, s, false)
	}
}

func (m *manager) admit(p *pool, s server, joined bool) *instance {
	in := &instance{name: s.name, group: p.groupFor(s.offer), phase: creating, server: s, joined: joined}
	m.table.add(in)
	m.classify(in)
	return in
}

// classify decides, from the server alone, the phase of an instance that no
// task is working on, and whether one should.
func (m *manager) classify(in *instance) {
	s := in.server
	young := time.Since(s.created) < m.creationTimeout
	switch {
	case s.gone():
		m.markDeleting(in)
	case in.discarded:
		m.table.setPhase(in, discarding)
		in.unfinished = true
	case in.phase == creating && young && !s.booted() && !in.joined:
		in.unfinished = true
	default:
		// An older server that is off was switched off by someone, and stays so.
		m.table.setPhase(in, running)
		madeHere := young && strings.HasPrefix(nameKey(s.name), nameKey(namePrefix(s.pool)))
		hadNetwork := in.group.spec.Network != nil && s.created.After(in.group.networkSince)
		attachFailed := madeHere && hadNetwork && s.booted() && !s.attached
		in.unfinished = attachFailed || s.owner == config.Unclaimed
	}
}

// resume starts the tasks that lists have called for.
func (m *manager) resume() {
	if m.catchingUp() {
		return
	}
	labelling := false
	for _, in := range m.table.byServer {
		switch {
		case !in.unfinished || in.task != nil || in.phase == deleting:
		case in.phase == discarding:
			m.discard(in)
		case in.server.owner == config.Unclaimed && labelling && m.labellingFails:
			in.unfinished = false // One try after each list finds out whether it works again.
		case in.server.owner == config.Unclaimed:
			labelling = true
			m.startLabelling(in)
		default:
			m.log.Info("Finishing a server", "group", in.group.id, "server", in.name, "id", in.server.id, "status", in.server.status)
			m.startTask(in, (&launch{manager: m, in: in, spec: in.group.spec}).finish)
		}
	}
}
