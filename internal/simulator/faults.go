package simulator

import (
	"cmp"
	"time"

	"golang.org/x/time/rate"
)

// Fault spoils requests.
type Fault struct {
	// Route is as in Requests. Empty means every route.
	Route string
	// Skip lets this many requests pass first. Times is how many then fail; 0 means all.
	Skip, Times int
	// Applied lets the request take effect before its answer is spoilt.
	Applied bool

	// Drop closes the connection, and Hang keeps it open until the client gives up.
	Drop, Hang bool
	// Status, Code and Message are the answer otherwise. Without a Code it is
	// plain text, as from a proxy.
	Status        int
	Code, Message string
}

// ActionFault makes actions end in error.
type ActionFault struct {
	// Command is create_server, attach_to_network, start_server, delete_server,
	// apply_firewall or remove_firewall.
	Command string
	// Skip lets this many actions succeed first. Times is how many then fail; 0 means all.
	Skip, Times int
	// Code defaults to action_failed, and Message to "simulated failure".
	Code, Message string
	// Vanish removes the server of a failed create; it stays, off, otherwise.
	Vanish bool
	// Dangle leaves the actions after a failed create running for ever.
	Dangle bool
	// CancelStart ends the start that follows a failed create or attach as Canceled.
	CancelStart bool
}

// Canceled is the error code of an action that was called off. As the Code of
// a start_server fault, it gives a canceled start for which no action has a cause.
const Canceled = "canceled"

// Inject adds a fault. The earliest that matches a request applies.
func (c *Cloud) Inject(f Fault) {
	defer c.enter()()
	f.Times = cmp.Or(f.Times, Unlimited)
	c.faults = append(c.faults, &f)
}

// InjectAction adds a fault for actions that start from now on.
func (c *Cloud) InjectAction(f ActionFault) {
	defer c.enter()()
	f.Times, f.Code = cmp.Or(f.Times, Unlimited), cmp.Or(f.Code, "action_failed")
	c.actionFaults = append(c.actionFaults, &f)
}

// ClearFaults removes all injected faults.
func (c *Cloud) ClearFaults() {
	defer c.enter()()
	c.faults, c.actionFaults = nil, nil
}

func (c *Cloud) takeFault(route string) *Fault {
	for _, f := range c.faults {
		if (f.Route == "" || f.Route == route) && strikes(&f.Skip, &f.Times) {
			return f
		}
	}
	return nil
}

func (c *Cloud) takeActionFault(command string) *ActionFault {
	for _, f := range c.actionFaults {
		if f.Command == command && strikes(&f.Skip, &f.Times) {
			return f
		}
	}
	return nil
}

// strikes counts a match against a fault, and reports whether it is to fail.
func strikes(skip, times *int) bool {
	switch {
	case *times == 0:
	case *skip > 0:
		*skip--
	default:
		*times--
		return true
	}
	return false
}

// SetRemaining sets how much of the request budget is left. It refills evenly over an hour.
func (c *Cloud) SetRemaining(requests int) {
	defer c.enter()()
	c.budget = rate.NewLimiter(rate.Limit(c.opts.RateLimit)/rate.Limit(time.Hour.Seconds()), c.opts.RateLimit)
	c.budget.AllowN(time.Now(), max(c.opts.RateLimit-requests, 0))
}
