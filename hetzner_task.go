package hetzner

import (
	"context"
	"math/bits"
)

// task is a goroutine's claim on an instance.
type task struct {
	cancel context.CancelFunc
	// news is signalled when the API has shown the server again.
	news chan struct{}
	// blind is set while the task has only lists to go by.
	blind bool
}

func (in *instance) cancelTask() {
	if in.task != nil {
		in.task.cancel()
		in.task = nil
	}
}

// startTask hands an instance to a goroutine, taking it from any other.
func (m *manager) startTask(in *instance, work func(context.Context, *task)) {
	in.cancelTask()
	ctx, cancel := context.WithCancel(m.lifetime)
	t := &task{cancel: cancel, news: make(chan struct{}, 1)}
	in.task, in.unfinished = t, false
	m.spawn(func(context.Context) {
		work(ctx, t)
		m.locked(func() {
			if in.task == t {
				in.cancelTask()
			}
		})
	})
}

// signal wakes whoever waits on a channel with a buffer of one, and never blocks.
func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// logRetry reports the failures of what must succeed in the end, ever more rarely. It is always true.
func (m *manager) logRetry(err error, message string, in *instance, attempt int) (again bool) {
	if bits.OnesCount(uint(attempt)) == 1 {
		m.log.Error(err, message, "server", in.name, "attempt", attempt)
	}
	return true
}
