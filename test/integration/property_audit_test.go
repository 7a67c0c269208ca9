package integration_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"sync"
	"time"
)

// replica is one provider process. The audit's lock guards all but its rig.
type replica struct {
	*rig
	// term counts the times that it has gained or lost the lead.
	term  int
	leads bool
	// mayWriteUntil bounds its writes while it does not lead.
	mayWriteUntil time.Time
	// ceiling is the highest that it may be going by, and loweredAt since when it has reported a lower one.
	ceiling   float64
	loweredAt time.Time
	claims    addressClaims
}

// create is what held when a server was asked for.
type create struct {
	ceiling float64
	// late is set if it was under way at the replica's last call, or sent after
	// that. The next leader may not know of it, so it may pass a limit.
	late bool
}

// audit watches the replicas' writes on their way to the project.
type audit struct {
	mu          sync.Mutex
	creates     map[string]create   // by server name
	lastDelete  map[int64]time.Time // by server id
	strayWrites []string
}

func (a *audit) watch(r *replica) {
	next := r.transport
	r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		if req.Method == http.MethodGet {
			return next.RoundTrip(req)
		}
		term := a.noteWrite(r, req)
		if !isCreate(req) {
			return next.RoundTrip(req)
		}
		body, err := io.ReadAll(req.Body)
		if err != nil {
			return nil, err
		}
		var server struct{ Name string }
		if err := json.Unmarshal(body, &server); err != nil {
			return nil, err
		}
		req.Body = io.NopCloser(bytes.NewReader(body))
		a.noteCreate(r, server.Name, term)
		defer a.noteCreate(r, server.Name, term)
		return next.RoundTrip(req)
	})
}

func (a *audit) noteWrite(r *replica, req *http.Request) (term int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !r.leads && time.Now().After(r.mayWriteUntil) {
		a.strayWrites = append(a.strayWrites,
			fmt.Sprint(req.Method, " ", req.URL.Path, " at ", time.Now().Format(time.TimeOnly)))
	}
	if id, err := strconv.ParseInt(path.Base(req.URL.Path), 10, 64); err == nil && req.Method == http.MethodDelete {
		a.lastDelete[id] = time.Now()
	}
	return r.term
}

func (a *audit) noteCreate(r *replica, name string, sentInTerm int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.creates[name]
	a.creates[name] = create{ceiling: max(c.ceiling, r.ceiling), late: c.late || !r.leads || r.term != sentInTerm}
}

func (a *audit) createOf(name string) create {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.creates[name]
}

func (a *audit) lastDeleteOf(id int64) time.Time {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.lastDelete[id]
}

func (a *audit) strays() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.strayWrites
}

// reset is for a new process, which may write nothing until it is called.
func (a *audit) reset(r *replica, ceiling float64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	r.leads, r.mayWriteUntil, r.ceiling, r.loweredAt = false, time.Time{}, ceiling, time.Time{}
}

func (a *audit) promote(r *replica) {
	a.mu.Lock()
	defer a.mu.Unlock()
	r.term, r.leads = r.term+1, true
}

func (a *audit) demote(r *replica, mayWriteFor time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	r.term, r.leads, r.mayWriteUntil = r.term+1, false, time.Now().Add(mayWriteFor)
}

func (a *audit) ceilingOf(r *replica) float64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return r.ceiling
}

func (a *audit) raiseCeiling(r *replica, ceiling float64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	r.ceiling, r.loweredAt = max(r.ceiling, ceiling), time.Time{}
}

// lowerCeiling holds a replica to a lower ceiling once it has reported that one
// for a while: creates that it had checked before may be waiting for the budget.
func (a *audit) lowerCeiling(r *replica, ceiling float64) {
	const grace = 2 * time.Minute
	if r.ceiling <= ceiling || r.loweredAt.IsZero() && r.metric("monthly_cost_limit") > ceiling {
		return // Only this goroutine writes these fields.
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if r.loweredAt.IsZero() {
		r.loweredAt = time.Now()
	} else if time.Since(r.loweredAt) > grace {
		r.ceiling = ceiling
	}
}
