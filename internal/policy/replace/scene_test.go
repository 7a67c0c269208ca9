package replace

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/availability"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi/pricing"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/drift"
)

const oldImage, newImage = 9, 10

var sceneTime = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func ago(d time.Duration) time.Time { return sceneTime.Add(-d) }

// scene is a cluster with the pool web, whose choices are small, twin, large and away.
// It asks for every kind of replacement.
type scene struct {
	*scenePool
	policy.World
	pools   []*scenePool
	servers []*sceneServer
	pending []*kubeview.Pod
	noView  bool
}

type scenePool struct{ fleet.Pool }

// sceneServer is a server with its Node. Servers are numbered from 1.
type sceneServer struct {
	instance.Instance
	node kubeview.Node
	pods []*corev1.Pod
}

func newScene(t *testing.T) *scene {
	t.Helper()
	prices, err := pricing.NewList(
		schema.Pricing{PrimaryIPs: []schema.PricingPrimaryIP{{Type: "ipv4", Prices: []schema.PricingPrimaryIPTypePrice{
			{PriceHourly: schema.Price{Net: "0"}, PriceMonthly: schema.Price{Net: "0"}},
		}}}})
	require.NoError(t, err)
	s := &scene{}
	s.State = fleet.State{
		Config: &resolve.Config{Prices: prices}, Stock: replacement.NewStock(),
		Timings: contract.Stock(), NodesShown: true, Now: sceneTime,
	}
	for _, each := range []struct {
		name           string
		cores, monthly int
	}{{"small", 4, 6}, {"twin", 4, 6}, {"large", 8, 13}, {"away", 4, 5}} {
		serverType := &hcloud.ServerType{Name: each.name, Cores: each.cores, Memory: 16, Disk: 80}
		for _, location := range []string{"fsn1", "nbg1"} {
			price := hcloud.Price{Net: strconv.Itoa(each.monthly)}
			serverType.Pricings = append(serverType.Pricings, hcloud.ServerTypeLocationPricing{
				Location: &hcloud.Location{Name: location}, Hourly: price, Monthly: price,
			})
		}
		s.Config.Types = append(s.Config.Types, serverType)
	}
	s.ProjectOf = func(*config.Pool) drift.Project {
		return drift.Project{Image: func(*resolve.Group) resolve.KnownImage {
			return resolve.KnownImage{Image: &hcloud.Image{ID: newImage}, At: sceneTime}
		}}
	}
	s.scenePool = s.addPool("web")
	return s
}

func offerOf(serverType string) config.Offer {
	if serverType == "away" {
		return config.Offer{ServerType: serverType, Location: "nbg1"}
	}
	return config.Offer{ServerType: serverType, Location: "fsn1"}
}

// addPool adds one with the same image and user data. Servers that are added afterwards are its own.
func (s *scene) addPool(name string) *scenePool {
	cfg := &config.Pool{Name: name, UserDataHash: "v1-new", MaxPods: 110}
	cfg.Replace = config.Replace{MaxAge: 30 * 24 * time.Hour, MaxSurge: 1,
		UnhealthyTime: 10 * time.Minute, When: []config.ReplaceReason{
			config.ReplaceFallback, config.ReplaceImage, config.ReplaceCloudInit,
			config.ReplaceServerType, config.ReplaceUnhealthy,
		}}
	p := &scenePool{
		fleet.Pool{
			Pool: cfg, Bounds: capacity.Bounds{Min: 100, Max: 100}, Room: 100, SurgeRoom: 100,
			Replacements: map[int64]replacement.Replacement{}, Backoffs: replacement.NewBackoffs(),
		},
	}
	for i, serverType := range s.Config.Types {
		spec := &resolve.Group{
			ID: name, Pool: cfg, Choice: config.Choice{Offer: offerOf(serverType.Name)}, Type: serverType,
		}
		cfg.Choices = append(cfg.Choices, spec.Choice)
		if i > 0 {
			spec.ID = name + "@" + serverType.Name
		}
		p.Groups = append(p.Groups, fleet.Group{Spec: spec, Choice: availability.Choice{Phase: availability.Open}})
	}
	s.pools = append(s.pools, p)
	return p
}

// add enters a server that has been a Ready Node for a day, with a pod of one core.
func (s *scene) add(serverType string, image int64) *sceneServer {
	id, pool := int64(len(s.servers)+1), s.pools[len(s.pools)-1]
	server := &sceneServer{Instance: instance.Instance{Key: instance.Key(id),
		Pool: pool.Name, Phase: instance.Running, Server: instance.Server{
			ID: id, Status: hcloud.ServerStatusRunning, Offer: offerOf(serverType),
			Image: image, Labels: map[string]string{config.UserDataLabel: "v1-new"},
		}}}
	server.Server.Price, _ = s.Config.Price(server.Server.Offer, false)
	cores := int64(4)
	if serverType == "large" {
		cores = 8
	}
	server.node = kubeview.Node{
		Name: fmt.Sprint("node-", id), ServerID: id, Ready: true,
		Allocatable: kubeview.Resources{corev1.ResourceCPU: cores * 1000, corev1.ResourcePods: 110},
	}
	s.servers = append(s.servers, server)
	return server.aged(24 * time.Hour).running(1)
}

func (s *scene) addMany(n int, image int64) {
	for range n {
		s.add("small", image)
	}
}

// addPair enters an outdated server and its empty replacement, which was bought so long ago.
func (s *scene) addPair(phase replacement.Phase, age time.Duration) (old, added *sceneServer) {
	old, added = s.add("small", oldImage), s.add("small", newImage).aged(age).running(0)
	record := replacement.Replacement{
		Phase: phase, Since: ago(age), Began: ago(age), Reason: "image", New: []instance.Key{added.Key},
	}
	old.Role, added.Role = record.RoleOfOld(), record.RoleOfNew(added.Key)
	s.pools[len(s.pools)-1].Replacements[old.Server.ID] = record
	return old, added
}

func (s *scene) soldOut(serverTypes ...string) {
	for _, serverType := range serverTypes {
		s.Stock.SoldOut(offerOf(serverType), sceneTime)
	}
}

func (server *sceneServer) aged(age time.Duration) *sceneServer {
	then := ago(age)
	server.Server.Created, server.StatusSince, server.Joined, server.Node.Since, server.node.Since = then,
		then, then, then, then
	return server
}

func (server *sceneServer) notReady(since time.Duration) *sceneServer {
	server.node.Ready, server.node.Since = false, ago(since)
	server.node.Unhealthy, server.node.UnhealthySince = true, ago(since)
	return server
}

// running gives it so many pods of one core.
func (server *sceneServer) running(pods int) *sceneServer {
	server.pods = nil
	for i := range pods {
		server.pods = append(server.pods, scenePod(fmt.Sprint(server.node.Name, "-", i), server.node.Name))
	}
	return server
}

func scenePod(name, node string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name,
			OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{
			Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")},
			},
		}}},
	}
}

func (s *scene) addPendingPod() {
	pod := scenePod("pending", "")
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
	}
	s.pending = append(s.pending, kubeview.NewPod(pod))
}

func (s *scene) world() policy.World {
	w, pods := s.World, s.pending
	var nodes []kubeview.Node
	for _, p := range s.pools {
		pool := p.Pool
		for _, server := range s.servers {
			if server.Pool == pool.Name {
				pool.Instances = append(pool.Instances, server.Instance)
			}
		}
		w.Pools = append(w.Pools, pool)
	}
	for _, server := range s.servers {
		if server.HasJoined() {
			nodes = append(nodes, server.node)
		}
		for _, pod := range server.pods {
			pods = append(pods, kubeview.NewPod(pod))
		}
	}
	if !s.noView {
		w.Cluster = kubeview.NewSnapshot(nodes, pods, nil)
	}
	return w
}

// review returns what starts, and the phase and the detail that each other replacement comes to.
func (s *scene) review() (starts []string, steps string) {
	decisions, _ := Review(s.world(), Memory{})
	for _, start := range decisions.Starts {
		starts = append(starts, fmt.Sprintf("%d by %d %s: %s", start.Old, start.Count, start.Group, start.Reason))
	}
	for _, step := range decisions.Steps {
		steps += fmt.Sprintf("%d %s: %s\n", step.Old, step.Phase, step.Cause.Message)
	}
	for _, h := range decisions.Handovers {
		steps += fmt.Sprintf("%d goes from %d to %d\n", h.New, h.From.Old, h.To.Old)
	}
	for _, key := range decisions.Lifted {
		steps += fmt.Sprintf("%d lifted\n", key)
	}
	return starts, steps
}

type scenes map[string]struct {
	arrange func(*scene)
	// starts are joined by "; ", and step is a part of what the others come to.
	starts, step string
}

func (all scenes) run(t *testing.T) {
	t.Helper()
	for name, tc := range all {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			tc.arrange(s)
			starts, steps := s.review()
			require.Equal(t, tc.starts, strings.Join(starts, "; "), steps)
			require.Contains(t, steps, tc.step)
			require.Equal(t, strings.Contains(tc.step, "lifted"), strings.Contains(steps, "lifted"))
		})
	}
}
