package scenario

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// troubleGap is the mean time between two troubles. Most last longer than an hour, so they overlap.
const troubleGap = 3 * time.Hour

// troubles makes seeded things go wrong in a world, and ends them again.
type troubles struct {
	*World
	random *rand.Rand
	// soldOut counts the stock-outs that cover each offer.
	soldOut map[config.Offer]int
	// ofImage and ofServer have the health of those that are broken.
	ofImage, ofServer map[int64]kube.Health
	image             int64
	edits             int
	endings           []ending
	// diary is for the message of a failure.
	diary []string
}

type ending struct {
	at  time.Time
	end func()
}

func newTroubles(w *World, seed uint64) *troubles {
	t := &troubles{
		World: w, random: rand.New(rand.NewPCG(seed, 2)), soldOut: map[config.Offer]int{},
		ofImage: map[int64]kube.Health{}, ofServer: map[int64]kube.Health{}, image: nextImage,
	}
	w.SetHealth(t.healthOf)
	w.EachStep(t.endThoseDue)
	return t
}

func (t *troubles) healthOf(s simulator.Server) kube.Health {
	if s.UserData == theirUserData {
		return kube.Silent
	}
	if health, broken := t.ofServer[s.ID]; broken {
		return health
	}
	return t.ofImage[s.Image]
}

func (t *troubles) strikeUntil(end time.Time) {
	kinds := []func(){
		t.sellOut, t.sellOut, t.loseAnswers, t.takeAPIDown, t.failDeletions, t.restart, t.killNode, t.killNode,
		t.changeBuild,
	}
	t.Run(time.Hour)
	for time.Now().Before(end) {
		oneOf(t.random, kinds...)()
		t.Run(min(time.Duration(t.random.ExpFloat64()*float64(troubleGap)), time.Until(end)))
	}
	for _, e := range t.endings {
		e.end()
	}
	t.endings = nil
	t.Cloud.ClearFaults()
}

func (t *troubles) note(format string, args ...any) {
	t.diary = append(t.diary, time.Now().UTC().Format("Jan 2 15:04 ")+fmt.Sprintf(format, args...))
}

// lasts has a trouble end after a random time, which it returns.
func (t *troubles) lasts(least, most time.Duration, end func()) time.Duration {
	span := between(t.random, least, most)
	t.endings = append(t.endings, ending{time.Now().Add(span), end})
	return span.Round(time.Minute)
}

func (t *troubles) endThoseDue() {
	t.endings = slices.DeleteFunc(t.endings, func(e ending) bool {
		due := !time.Now().Before(e.at)
		if due {
			e.end()
		}
		return due
	})
}

func (t *troubles) sellOut() {
	types := oneOf(t.random,
		[]string{"cx33"}, []string{"cx33", "cx43", "cx53"}, []string{"cx33", "cx43", "cx53", "cpx32"})
	locations := oneOf(t.random, []string{"fsn1"}, []string{"fsn1", "nbg1"})
	cover := func(change int) {
		for _, serverType := range types {
			for _, location := range locations {
				offer, stock := config.Offer{ServerType: serverType, Location: location}, 0
				if t.soldOut[offer] += change; t.soldOut[offer] == 0 {
					stock = simulator.Unlimited
				}
				t.Cloud.SetStock(serverType, location, stock)
			}
		}
	}
	shows := oneOf(t.random, "on the request", "on the action", "with a server left")
	t.Cloud.SetLateStockOut(shows == "on the action")
	t.Cloud.SetStockOutLeavesServer(shows == "with a server left")
	cover(1)
	span := t.lasts(10*time.Minute, 8*time.Hour, func() { cover(-1) })
	t.note("%s are sold out in %s for %s, %s", types, locations, span, shows)
}

func (t *troubles) loseAnswers() {
	route, times := oneOf(t.random, "POST /servers", deleteRoute, "PUT /servers/{id}"), 1+t.random.IntN(3)
	t.Cloud.Inject(simulator.Fault{Route: route, Times: times, Applied: true, Drop: true})
	t.note("the next %d answers to %s are lost", times, route)
}

func (t *troubles) takeAPIDown() {
	t.Cloud.Inject(simulator.Fault{Status: 503})
	t.note("the API is down for %s", t.lasts(time.Minute, 15*time.Minute, t.Cloud.ClearFaults))
}

func (t *troubles) failDeletions() {
	times := 1 + t.random.IntN(4)
	t.Cloud.InjectAction(simulator.ActionFault{Command: "delete_server", Times: times})
	t.note("the next %d deletions fail", times)
}

func (t *troubles) restart() {
	t.Cloud.ClearFaults() // A provider does not start while the API is down.
	oneOf(t.random, t.Restart, t.RestartProvider)()
	t.note("a restart")
}

// killNode is for good, except where a volume makes someone bring the node back.
func (t *troubles) killNode() {
	n := oneOf(t.random, t.workers()...)
	t.ofServer[n.Server] = oneOf(t.random, kube.Silent, kube.NotReady)
	if slices.ContainsFunc(n.Pods, func(p *kube.Pod) bool { return p.Workload.LocalVolume }) {
		span := t.lasts(time.Minute, 2*time.Hour, func() { delete(t.ofServer, n.Server) })
		t.note("%s, with its volume, is dead for %s", n.Name, span)
		return
	}
	if t.random.IntN(2) == 0 {
		t.powerOff(simulator.Server{ID: n.Server})
	}
	t.note("%s dies", n.Name)
}

func (t *troubles) changeBuild() {
	publish := func(health kube.Health) {
		t.image++
		t.ofImage[t.image] = health
		t.publish(t.image)
	}
	switch t.random.IntN(4) {
	case 0:
		t.edits++
		t.Edit(fmt.Sprint(ourUserData, "-", t.edits-1), fmt.Sprint(ourUserData, "-", t.edits))
		t.note("the user data changes")
	case 1:
		publish(kube.Healthy)
		t.note("image %d is good", t.image)
	default:
		health := oneOf(t.random, kube.Silent, kube.NotReady)
		publish(health)
		span := t.lasts(2*time.Hour, day, func() { publish(kube.Healthy) })
		t.note("image %d is bad (silent: %t), and corrected after %s", t.image, health == kube.Silent, span)
	}
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}
