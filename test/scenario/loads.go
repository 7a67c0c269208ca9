package scenario

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

const safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"

// job is a batch of CI jobs. As a runner's are, they are kept from eviction.
func job(name string, pods int, cpu int64, length time.Duration) kube.Workload {
	return kube.Workload{Name: name, Replicas: pods, CPU: cpu,
		Memory: cpu * 3 / 2, Length: length, Edit: func(pod *corev1.Pod) {
			pod.Annotations[safeToEvict] = "false"
		}}
}

// Pipelines arrive at random. Each has 1 to 8 jobs that take half a cx33 for 2 to 20 minutes.
type Pipelines struct {
	PerHour float64
	Seed    uint64
}

// Play submits pipelines for a time, and returns when all have finished and the last server has gone.
func (p Pipelines) Play(w *World, span time.Duration) {
	random, end, jobs := rand.New(rand.NewPCG(p.Seed, 0)), time.Now().Add(span), 0
	for arrival := time.Now(); arrival.Before(end); arrival = arrival.Add(
		time.Duration(random.ExpFloat64() / p.PerHour * float64(time.Hour))) {
		w.Run(time.Until(arrival))
		for range 1 + random.IntN(8) {
			jobs++
			w.Deploy(job(fmt.Sprint("job", jobs), 1, 1800,
				2*time.Minute+time.Duration(random.Int64N(int64(18*time.Minute)))))
		}
	}
	w.Until("all jobs are done", time.Hour, func() bool { return w.Stats().FinishedJobs == jobs })
	w.untilServers(0, anyServer, 2*time.Hour)
}

// Wave is a load of services that follow the day: at midnight they ask for 40% of what they do at noon.
type Wave struct {
	CoresAtNoon float64
	// Seed, unless it is 0, varies each service's share by up to a half, and moves its noon by up to an hour.
	Seed uint64
}

// wavePods are the services' pod sizes, in thousandths of a core. Without a seed, they have equal shares of the load.
var wavePods = []int64{100, 250, 250, 500, 500, 1000}

// curves returns the thousandths of a core that each service asks for at an hour of the day.
func (v Wave) curves() (curves []func(hour float64) float64) {
	random, shares := rand.New(rand.NewPCG(v.Seed, 0)), 0.0
	for range wavePods {
		share, shift := 1.0, 0.0
		if v.Seed != 0 {
			share, shift = 0.5+random.Float64(), 2*random.Float64()-1
		}
		shares += share
		curves = append(curves, func(hour float64) float64 {
			return 1000 * v.CoresAtNoon * share / shares * (0.7 - 0.3*math.Cos(2*math.Pi*(hour+shift)/24))
		})
	}
	return curves
}

// meanPods is how many pods run, on the average of a day.
func (v Wave) meanPods() (pods float64) {
	for i, curve := range v.curves() {
		for hour := range 24 {
			pods += curve(float64(hour)) / float64(wavePods[i]) / 24
		}
	}
	return pods
}

// Deploy adds the services, and has them scaled every five minutes from now on.
// It returns the thousandths of a core that they have asked for at most, in each hour so far.
func (v Wave) Deploy(w *World) (peaks map[time.Time]int64) {
	const scalePeriod = 5 * time.Minute
	name := func(i int) string { return fmt.Sprint("wave", i) }
	for i, cpu := range wavePods {
		w.Deploy(kube.Workload{Name: name(i), CPU: cpu, Memory: cpu * 3 / 2})
	}
	peaks = map[time.Time]int64{}
	curves := v.curves()
	w.EachStep(func() {
		now := time.Now().UTC().Truncate(scalePeriod)
		sinceMidnight := now.Sub(now.Truncate(day))
		var total int64
		for i, cpu := range wavePods {
			replicas := max(1, int64(math.Round(curves[i](sinceMidnight.Hours())/float64(cpu))))
			w.Scale(name(i), int(replicas))
			total += replicas * cpu
		}
		hour := now.Truncate(time.Hour)
		peaks[hour] = max(peaks[hour], total)
	})
	return peaks
}

// Play runs two days, and returns the second one's bill and the least that is possible: each hour's
// peak at the cheapest usable core, which is a cx53's. The cluster's Stats are then the second day's too.
func (v Wave) Play(w *World) (bill, least float64) {
	peaks := v.Deploy(w)
	w.Run(day)
	clear(peaks)
	w.ResetStats()
	before := w.Cloud.Bill()
	w.Run(day)

	const cx53Cores = 16_000
	perCore := billOf(1, "cx53", time.Hour) / float64(cx53Cores-kube.DaemonSetRequests.CPU)
	for _, peak := range peaks {
		least += float64(peak) * perCore
	}
	return w.Cloud.Bill() - before, least
}

// billOf is what the simulator charges for servers that live for just under so long.
func billOf(servers int, serverType string, life time.Duration) float64 {
	cloud := simulator.New(simulator.Options{})
	for range servers {
		cloud.AddServer(simulator.Server{Type: serverType, IPv4: true, Created: time.Now().Add(time.Second - life)})
	}
	return cloud.Bill()
}
