package integration_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func filePool(name, serverType string, most int) string {
	return fmt.Sprintf(`%q: {"serverType": %q, "location": "fsn1", "max": %d}`, name, serverType, most)
}

func TestPoolAddedToTheFileOrdersNothingUntilItsServersAreListed(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		file := mountConfig(t, r, filePool("db", "cx23", 1))
		r.addMembers("web", 2)
		r.start()
		r.cloud.Inject(simulator.Fault{Route: routeList})
		file.swap(clusterConfig(filePool("db", "cx23", 1) + "," + filePool("web", "cx23", 3)))
		r.scan(30 * time.Second)
		r.grow("web", 3)
		require.Zero(t, r.cloud.Requests(routeCreate))

		r.cloud.ClearFaults()
		r.scan(2 * time.Minute)
		r.takeFailures("web", 2, "max_size")
		r.requireHealthy(3)
	})
}

func TestChangedTypeMakesTheAutoscalerForgetItsModelNode(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		file := mountConfig(t, r, filePool("web", "cx23", 3))
		id := r.addMembers("web", 1)[0]
		r.start()
		file.swap(clusterConfig(filePool("web", "cx33", 4)))
		var loops [][]string
		for range 3 {
			r.scan(scanInterval + time.Second)
			loops = append(loops, r.groupIDs())
		}
		require.Equal(t, [][]string{{"web@cx23-fsn1"}, {"web", "web@cx23-fsn1"}, {"web", "web@cx23-fsn1"}}, loops)
		require.Equal(t, "web@cx23-fsn1", r.NodeGroupForNode(nodeOf(id)).ID())
		r.grow("web", 3)
		require.Equal(t, "cx33", r.members("web")[3].Type)
	})
}

func TestRemovedPoolStaysClosedUntilItsLastServerIsGone(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		file := mountConfig(t, r, `"web": {"serverType": "cx23", "location": "fsn1", "min": 2, "max": 5}`)
		r.addMembers("web", 2)
		r.start()
		file.swap(clusterConfig(filePool("db", "cx23", 1)))
		r.scan(time.Hour)
		r.requireHealthy(2)
		require.Equal(t, []string{"db"}, r.withRoom())
		require.Zero(t, r.group("web").MinSize())
		require.ErrorContains(t, r.group("web").IncreaseSize(1), "no longer configured")

		require.NoError(t, r.remove("web", r.running("web")...))
		r.scan(2 * time.Minute)
		require.Equal(t, []string{"db"}, r.groupIDs())
	})
}

func TestAddedPoolBuysNoMinThatItsServersFillAlready(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		file := mountConfig(t, r, filePool("db", "cx23", 1))
		r.addMembers("web", 2)
		r.start()
		file.swap(clusterConfig(`"web": {"serverType": "cx23", "location": "fsn1", "min": 3, "max": 10}`))
		for range 12 {
			r.scan(scanInterval)
			r.enforceMin()
		}
		r.requireHealthy(3)
	})
}

func TestChangedTypeIsLeftOutOfALoopThatTheAutoscalerCompletes(t *testing.T) {
	for outage := 6 * time.Minute; outage < 8*time.Minute; outage += 20 * time.Second {
		simulateCase(t, outage.String(), func(t *testing.T, r *rig) {
			file := mountConfig(t, r, filePool("web", "cx23", 9))
			r.addMembers("web", 1)
			r.start()
			r.cloud.Inject(simulator.Fault{})
			r.scan(time.Minute)
			file.swap(clusterConfig(filePool("web", "cx33", 9)))
			r.scan(outage)
			r.cloud.ClearFaults()

			loopsWithout := 0
			for range 60 {
				time.Sleep(scanInterval)
				if r.Refresh() == nil && !slices.Contains(r.groupIDs(), "web") {
					loopsWithout++
				}
			}
			require.Equal(t, 1, loopsWithout)
			require.Equal(t, []string{"web", "web@cx23-fsn1"}, r.groupIDs())
		})
	}
}

func TestOrderForTheOldTypeIsNotBoughtAsTheNewOne(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		file := mountConfig(t, r, filePool("web", "cx23", 30))
		r.start()
		file.swap(clusterConfig(filePool("web", "cx53", 30)))
		r.scan(scanInterval) // The file is read just after this Refresh.
		time.Sleep(6 * time.Second)
		r.order("web", 24)
		time.Sleep(4 * time.Second)
		require.NoError(t, r.Refresh())
		r.scan(2 * time.Minute)
		require.Equal(t, map[string]int{"cx23": 1}, r.typesBought())
		require.Zero(t, r.size("web"))
	})
}
