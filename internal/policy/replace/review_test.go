package replace

import (
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
)

func TestEachReasonStartsAReplacement(t *testing.T) {
	scenes{
		"up to date": {func(s *scene) { s.add("small", newImage) }, "", ""},
		"not asked for": {func(s *scene) {
			s.Replace.When = nil
			s.add("large", oldImage).notReady(time.Hour)
		}, "", ""},
		"image": {func(s *scene) { s.add("small", oldImage) }, "1 by 1 web: image", ""},
		"cloudInit": {func(s *scene) {
			s.add("small", newImage).Server.Labels[config.UserDataLabel] = "v1-old"
		}, "1 by 1 web: cloudInit", ""},
		"maxAge": {func(s *scene) {
			s.add("small", newImage).aged(31 * 24 * time.Hour)
		}, "1 by 1 web: maxAge", ""},
		"serverType": {func(s *scene) { s.add("other", newImage) }, "1 by 1 web: serverType", ""},
		"fallback":   {func(s *scene) { s.add("large", newImage) }, "1 by 1 web: fallback", ""},
		"an annotation needs no key": {func(s *scene) {
			s.Replace.When, s.Replace.MaxAge = nil, 0
			s.add("small", newImage).node.ReplaceRequested = true
		}, "1 by 1 web: annotation", ""},
		"NotReady": {func(s *scene) {
			s.add("small", newImage).notReady(10 * time.Minute)
		}, "1 by 1 web: unhealthy", ""},
		"but not for long": {func(s *scene) { s.add("small", newImage).notReady(9 * time.Minute) }, "", ""},
		"off": {func(s *scene) {
			s.add("small", newImage).Server.Status = hcloud.ServerStatusOff
		}, "1 by 1 web: unhealthy", ""},
	}.run(t)
}

func TestMostUrgentServerGoesFirst(t *testing.T) {
	scenes{
		"the most expensive": {func(s *scene) {
			s.add("twin", newImage)
			s.add("large", newImage)
		}, "2 by 1 web: fallback", "1 Waiting: other replacements"},
		"then the oldest": {func(s *scene) {
			s.add("small", oldImage)
			s.add("small", oldImage).aged(48 * time.Hour)
		}, "2 by 1 web: image", ""},
		"a broken one before all": {func(s *scene) {
			s.add("large", oldImage)
			s.add("small", oldImage).notReady(time.Minute)
		}, "2 by 1 web: image", ""},
		"and it takes no slot": {func(s *scene) {
			s.add("small", newImage)
			s.add("small", oldImage)
			s.add("small", newImage).notReady(time.Hour)
		}, "3 by 1 web: unhealthy; 2 by 1 web: image", ""},
	}.run(t)
}

func TestReplacementBuysWhatThePodsNeed(t *testing.T) {
	proven := func(arrange func(*scene)) func(*scene) {
		return func(s *scene) { arrange(s); s.add("small", newImage) }
	}
	scenes{
		"two small for one large": {func(s *scene) {
			s.add("large", newImage).running(8)
		}, "1 by 2 web: fallback", ""},
		"only if they fit the max": {func(s *scene) {
			s.add("large", newImage).running(8)
			s.Room = 0
		}, "", "would pass the pool's max"},
		"and save money together": {func(s *scene) { s.add("away", newImage) }, "", "would save nothing"},
		"one, of a new image": {func(s *scene) {
			s.add("large", oldImage).running(8)
		}, "1 by 1 web: fallback", ""},
		"not in its first hour": {func(s *scene) {
			s.add("large", newImage).aged(59 * time.Minute)
		}, "", "first hour"},
		"nor for an empty fallback": {func(s *scene) { s.add("large", newImage).running(0) }, "", "an empty node"},
		"past a sold-out choice": {func(s *scene) {
			s.add("large", newImage)
			s.soldOut("small")
		}, "1 by 1 web@twin: fallback", ""},
		"the next that costs no more": {proven(func(s *scene) {
			s.add("small", oldImage)
			s.soldOut("small", "twin")
		}), "1 by 1 web@away: image", ""},
		"never a more expensive one": {proven(func(s *scene) {
			s.add("small", oldImage)
			s.soldOut("small", "twin", "away")
		}), "", "large in fsn1 would cost more"},
		"but for a repair": {func(s *scene) {
			s.add("small", newImage).notReady(time.Hour)
			s.soldOut("small", "twin", "away")
		}, "1 by 1 web@large: unhealthy", ""},
		"a volume ties it to its location": {func(s *scene) {
			claim := corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
			}
			s.add("away", oldImage).pods[0].Spec.Volumes = []corev1.Volume{{VolumeSource: claim}}
			s.add("twin", newImage).running(0)
			s.soldOut("away")
		}, "", "tied to its location by the volume claim data"},
		"a passed ceiling lets the cost fall": {func(s *scene) {
			s.add("large", newImage)
			s.Ceilings = capacity.Ceilings{{Limit: 10, Spent: 13}}
		}, "1 by 1 web: fallback", ""},
		"but not rise": {func(s *scene) {
			s.add("small", newImage).notReady(time.Hour)
			s.soldOut("small", "twin", "away")
			s.Ceilings = capacity.Ceilings{{Limit: 10, Spent: 6}}
		}, "", "would pass a cost ceiling"},
	}.run(t)
}

func TestReplacementWaitsAndSaysWhy(t *testing.T) {
	outdated := func(arrange func(*scene, *sceneServer)) func(*scene) {
		return func(s *scene) { arrange(s, s.add("small", oldImage)) }
	}
	scenes{
		"scale-down-disabled": {
			outdated(func(_ *scene, old *sceneServer) { old.node.ScaleDownDisabled = true }), "", "scale-down-disabled",
		},
		"delete protection": {outdated(func(_ *scene, old *sceneServer) {
			old.notReady(time.Hour).Server.Protected = true
		}), "", "protected from deletion"},
		"a local volume": {outdated(func(_ *scene, old *sceneServer) {
			old.node.LocalClaims = []string{"shop/data"}
		}), "", "claim shop/data"},
		"unless it is annotated": {outdated(func(_ *scene, old *sceneServer) {
			old.node.LocalClaims, old.node.ReplaceRequested = []string{"shop/data"}, true
		}), "1 by 1 web: image", ""},
		"dead and cordoned": {
			outdated(func(_ *scene, old *sceneServer) { old.notReady(time.Hour).node.Cordoned = true }), "", "cordoned",
		},
		"a bare pod": {outdated(func(_ *scene, old *sceneServer) {
			old.pods[0].OwnerReferences = nil
		}), "", "pod shop/node-1-0 has no controller"},
		"a drain of its own": {
			outdated(func(_ *scene, old *sceneServer) { old.node.Draining = true }), "", "removing it anyway",
		},
		"paused": {
			outdated(func(s *scene, _ *sceneServer) { s.Replace.Paused = true }), "", "replace.paused",
		},
		"no room for a surge": {outdated(func(s *scene, _ *sceneServer) { s.SurgeRoom = 0 }), "", "no room"},
		"an open order": {outdated(func(s *scene, _ *sceneServer) {
			s.servers = append(s.servers, &sceneServer{
				Instance: instance.Instance{Name: "web-7", Pool: "web", Phase: instance.Queued},
			})
		}), "", "own orders come first, until web-7"},
		"an earlier drain that failed": {outdated(func(s *scene, _ *sceneServer) {
			s.Backoffs.GaveUp(1, "a budget", ago(time.Hour))
		}), "", "a budget; the next try is at Thu 1 Jan 01:00 UTC"},
		"a choice that has just failed": {outdated(func(s *scene, _ *sceneServer) {
			s.Backoffs.Failed(offerOf("small"), instance.CauseAPI, ago(time.Minute))
		}), "", "did not come up"},
		"pending pods at the max": {
			outdated(func(s *scene, _ *sceneServer) { s.Room = 0; s.addPendingPod() }), "", "pending pods",
		},
		"or at the ceiling": {outdated(func(s *scene, _ *sceneServer) {
			s.Ceilings = capacity.Ceilings{{Limit: 10, Spent: 6}}
			s.addPendingPod()
		}), "", "pending pods"},
		"which hold no repair up": {outdated(func(s *scene, old *sceneServer) {
			s.Room = 0
			s.addPendingPod()
			old.notReady(time.Hour)
		}), "1 by 1 web: unhealthy", ""},
		"nor a pool that can grow": {
			outdated(func(s *scene, _ *sceneServer) { s.addPendingPod() }), "1 by 1 web: image", "",
		},
		"one that was given up takes a slot": {outdated(func(s *scene, _ *sceneServer) {
			s.addPair(replacement.GivenUp, time.Hour)
			s.Backoffs.GaveUp(2, "a budget", sceneTime)
		}), "", "1 Waiting: other replacements"},
	}.run(t)
}

func TestRepairsGoOneAtATimeAndNotInAnOutage(t *testing.T) {
	pool := func(size, dead int) func(*scene) {
		return func(s *scene) {
			s.addMany(size, newImage)
			for _, server := range s.servers[:dead] {
				server.notReady(time.Hour)
			}
		}
	}
	scenes{
		"2 of 6":  {pool(6, 2), "1 by 1 web: unhealthy", "2 Waiting: broken servers are replaced one at a time"},
		"2 of 5":  {pool(5, 2), "", "more than a fifth"},
		"3 of 10": {pool(10, 3), "", "more than a fifth"},
		"2 of 5, after a calm hour": {func(s *scene) {
			pool(3, 0)(s)
			s.add("small", newImage).notReady(70 * time.Minute)
			s.add("small", newImage).notReady(70 * time.Minute)
		}, "4 by 1 web: unhealthy", "one repair is finding out whether it helps"},
		"one that the pool can spare": {func(s *scene) { pool(5, 1)(s); s.Bounds.Min = 4 }, "", "1 Vacating"},
		"one that is never removed holds no other up": {func(s *scene) {
			pool(10, 1)(s)
			old, _ := s.addPair(replacement.Lingering, time.Hour)
			old.notReady(2 * time.Hour).pods[0].OwnerReferences = nil
		}, "1 by 1 web: unhealthy", "11 Lingering: " +
			"the autoscaler has not removed the dead Node, which is still billed; pod shop/node-11-0"},
	}.run(t)
}

func TestNewBuildGoesAloneAcrossPools(t *testing.T) {
	const failedBuild = "10-v1-new"
	twoPools := func(arrange func(*scene)) func(*scene) {
		return func(s *scene) {
			s.Replace.MaxSurge = 3
			s.addMany(2, oldImage)
			arrange(s)
			s.addPool("ci")
			s.add("small", oldImage)
			s.Stock.Delivered(offerOf("small"), sceneTime)
		}
	}
	scenes{
		"the first": {twoPools(func(*scene) {}), "1 by 1 web: image", "3 Waiting: the first server"},
		"while it joins": {twoPools(func(s *scene) {
			_, added := s.addPair(replacement.Joining, time.Minute)
			added.Name = "first"
			added.notReady(time.Minute)
		}), "", "first has until Thu 1 Jan 00:14 UTC to join"},
		"until it has proved it": {twoPools(func(s *scene) {
			s.addPair(replacement.Settling, 9*time.Minute)
		}), "", "3 Settling: the first server"},
		"then the rest": {twoPools(func(s *scene) {
			s.addPair(replacement.Settling, 10*time.Minute)
		}), "1 by 1 web: image; 2 by 1 web: image; 5 by 1 ci: image", "3 Retiring"},
		"one that is never Ready": {twoPools(func(s *scene) {
			_, added := s.addPair(replacement.Joining, 15*time.Minute)
			added.notReady(15 * time.Minute)
		}), "", "3 GivenUp: the new server did not become a Ready Node"},
		"stops every pool": {twoPools(func(s *scene) {
			s.servers[0].Server.Labels[config.ReplacementFailedLabel] = failedBuild
		}), "", "3 Waiting: a replacement in pool web"},
		"until the image is corrected": {twoPools(func(s *scene) {
			s.servers[0].Server.Labels[config.ReplacementFailedLabel] = "8-v1-new"
		}), "1 by 1 web: image", ""},
		"or another such server works": {twoPools(func(s *scene) {
			s.servers[0].Server.Labels[config.ReplacementFailedLabel] = failedBuild
			s.add("small", newImage)
		}), "1 by 1 web: image; 2 by 1 web: image; 4 by 1 ci: image", "1 lifted"},
	}.run(t)
}

func TestPoolsShareTheirTriesForStock(t *testing.T) {
	onFallbacks := func(arrange func(*scene)) func(*scene) {
		return func(s *scene) {
			s.add("twin", newImage)
			s.addPool("ci")
			s.add("twin", newImage)
			arrange(s)
		}
	}
	scenes{
		"one finds out for both": {
			onFallbacks(func(*scene) {}), "1 by 1 web: fallback", "2 Waiting: pool web is finding out",
		},
		"sold out": {onFallbacks(func(s *scene) { s.soldOut("small") }), "", "sold out"},
		"and tried again, once": {onFallbacks(func(s *scene) {
			s.Stock.SoldOut(offerOf("small"), ago(10*time.Minute))
		}), "1 by 1 web: fallback", "2 Waiting: small in fsn1 is sold out"},
		"in stock": {onFallbacks(func(s *scene) {
			s.Stock.Delivered(offerOf("small"), sceneTime)
		}), "1 by 1 web: fallback; 2 by 1 ci: fallback", ""},
	}.run(t)
}

func TestNewNodeThatOtherPodsFillBecomesAMember(t *testing.T) {
	filled := func(arrange func(*scene)) func(*scene) {
		return func(s *scene) {
			old, added := s.addPair(replacement.Retiring, time.Hour/2)
			old.running(3)
			added.running(2)
			arrange(s)
		}
	}
	scenes{
		"filled":                    {filled(func(*scene) {}), "", "1 Waiting: other pods have filled"},
		"unless there is room":      {filled(func(s *scene) { s.add("small", newImage) }), "", "1 Retiring"},
		"or the pool is at its max": {filled(func(s *scene) { s.Room = 0 }), "", "1 Retiring"},
		"or at its ceiling": {
			filled(func(s *scene) { s.Ceilings = capacity.Ceilings{{Limit: 10, Spent: 6}} }), "", "1 Retiring",
		},
	}.run(t)
}

func TestBrokenServerTakesOverTheNewNodeThatHasTheLastRoom(t *testing.T) {
	full := func(arrange func(s *scene, old, added *sceneServer)) func(*scene) {
		return func(s *scene) {
			old, added := s.addPair(replacement.Retiring, time.Hour/2)
			s.add("small", newImage).notReady(time.Hour)
			s.Room, s.SurgeRoom = 0, 0
			arrange(s, old, added)
		}
	}
	scenes{
		"it does": {full(func(*scene, *sceneServer, *sceneServer) {}), "", "2 goes from 1 to 3"},
		"with room, it buys": {
			full(func(s *scene, _, _ *sceneServer) { s.SurgeRoom = 1 }), "3 by 1 web: unhealthy", "",
		},
		"not during a drain": {full(func(_ *scene, old, _ *sceneServer) {
			old.node.Draining = true
		}), "", "3 Waiting: the pool has no room"},
		"not in another location": {full(func(_ *scene, _, added *sceneServer) {
			added.Server.Offer = offerOf("away")
		}), "", "3 Waiting: the pool has no room"},
		"not while paused": {
			full(func(s *scene, _, _ *sceneServer) { s.Replace.Paused = true }), "", "3 Waiting: replace.paused",
		},
	}.run(t)
}
