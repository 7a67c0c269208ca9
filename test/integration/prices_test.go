package integration_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func (r *rig) nodePrice(n *corev1.Node, span time.Duration) (float64, error) {
	return r.Pricing().NodePrice(n, time.Now(), time.Now().Add(span))
}

func TestNodeIsPricedAsItIsBilled(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.configure(`"web": {}, "private": {"publicIPv4": false}, "far": {}`)
		member := r.cloud.AddServer(simulator.Server{Name: "old", Type: "cx43", Labels: memberOf("web")})
		r.start("0:3:cx23:fsn1:web", "0:3:cx23:fsn1:private", "0:3:cpx22:sin:far")
		template := func(id string) *corev1.Node { return r.group(id).TemplateNodeInfo().Node }

		for name, tc := range map[string]struct {
			node *corev1.Node
			span time.Duration
			want float64
		}{
			"with its IPv4":         {template("web"), time.Hour, .0088 + .0008},
			"without one":           {template("private"), time.Hour, .0088},
			"by location":           {template("far"), time.Hour, .0425 + .0008},
			"every hour begun":      {template("private"), 61 * time.Minute, 2 * .0088},
			"up to the monthly cap": {template("web"), 30 * 24 * time.Hour, 5.99},
			"by its real server":    {nodeOf(member), time.Hour, .0256},
		} {
			price, err := r.nodePrice(tc.node, tc.span)
			require.NoError(t, err, name)
			require.InDelta(t, tc.want, price, 1e-9, name)
		}
		_, err := r.nodePrice(node("robot", "hrobot://1"), time.Hour)
		require.ErrorContains(t, err, `price node "robot"`)
	})
}

func TestPodPriceIsPositiveAndBelowThatOfItsNode(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.start("0:3:cx23:fsn1:web")
		price := func(cpu, memory string) float64 {
			requests := corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory),
			}
			pod := &corev1.Pod{Spec: corev1.PodSpec{
				Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}},
			}}
			price, err := r.Pricing().PodPrice(pod, time.Now(), time.Now().Add(time.Hour))
			require.NoError(t, err)
			return price
		}
		require.IsIncreasing(t, []float64{
			0, price("0", "0"), price("1", "0"), price("1", "1Gi"), price("2", "4Gi"), .0088,
		})
	})
}

func TestCeilingRefusesOnlyTheExcessAndCountsTheQueue(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.addMembers("web", 1)
		r.configure(`"web": {}, "db": {"publicIPv4": false}`, `"maxMonthlyCost": 34.95`) // 3 × 5.99 + 2 × 8.49
		r.start("0:9:cx23:fsn1:web", "0:9:cx33:fsn1:db")
		r.order("db", 2)
		r.order("web", 5)
		require.Equal(t, 6, r.size("web"))

		info := r.takeFailures("web", 3, "cost_limit")
		require.Equal(t, hetzner.OutOfResourcesErrorClass, info.ErrorClass)
		require.Contains(t, info.ErrorMessage,
			"3 of 5 servers at 5.99 a month would pass maxMonthlyCost: the pools cost 22.97 of 34.95 EUR")
		r.scan(time.Minute)
		r.requireHealthy(3)

		require.NoError(t, r.remove("db", r.running("db")[0]))
		r.grow("web", 1)
		require.Len(t, r.running("web"), 4, "a deletion makes room")
	})
}

func TestCeilingBelowTodaysCostDeletesNothing(t *testing.T) {
	simulate(t, func(_ *testing.T, r *rig) {
		r.addMembers("web", 5)
		r.configure(`"web": {}`, `"maxMonthlyCost": 10`)
		r.start("0:9:cx23:fsn1:web")
		r.grow("web", 1)
		r.takeFailures("web", 1, "cost_limit")
		r.scan(time.Hour)
		r.requireHealthy(5)
	})
}

func TestUnreadablePricesAffectOnlyWhatNeedsThem(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.env["HCLOUD_STRICT"] = "true"
		r.cloud.Inject(simulator.Fault{Route: "GET /pricing", Status: 403})
		r.start("0:9:cx23:fsn1:web")
		r.grow("web", 1)
		r.requireHealthy(1)
		_, err := r.nodePrice(r.group("web").TemplateNodeInfo().Node, time.Hour)
		require.ErrorContains(t, err, "prices cannot be read")

		r.configure(`"web": {}`, `"maxMonthlyCost": 100`)
		r.restart()
		r.grow("web", 1)
		require.Contains(t, r.takeFailures("web", 1, "cost_limit").ErrorMessage, "cannot be checked")

		r.cloud.ClearFaults()
		r.scan(5 * time.Minute)
		r.cloud.Inject(simulator.Fault{Route: "GET /pricing"})
		r.scan(2 * time.Hour)
		r.grow("web", 1)
		r.requireHealthy(2) // Prices that were read once keep serving.
	})
}
