package status

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/project"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

const (
	// TrialsParameter asks a provider to look for the servers of the try command, which its lists do not show.
	TrialsParameter = "trials"
	// trialsPeriod bounds the requests that those who can reach the metrics port may cause.
	trialsPeriod = time.Minute
	// trialsTimeout leaves a provider time to answer within fetchTimeout.
	trialsTimeout = 3 * time.Second
)

// TrialFinder finds the servers that the try command has bought. It is safe for concurrent use.
type TrialFinder struct {
	api  *hetznerapi.Client
	once rate.Sometimes
	last atomic.Pointer[trialList]
}

type trialList struct {
	servers []instance.Server
	err     error
}

// NewTrialFinder returns a TrialFinder. It sends no request.
func NewTrialFinder(api *hetznerapi.Client) *TrialFinder {
	return &TrialFinder{api: api, once: rate.Sometimes{Interval: trialsPeriod}}
}

func (f *TrialFinder) list(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), trialsTimeout)
	defer cancel()
	servers, err := project.Servers(ctx, f.api, config.TrialLabel)
	f.last.Store(&trialList{servers, err})
}

// AddTo gives a status the trials that may be its cluster's. They do not make it fail, as try may still be running.
func (f *TrialFinder) AddTo(ctx context.Context, st *Status, current *resolve.Config) {
	f.once.Do(func() { f.list(ctx) })
	found := f.last.Load()
	if found.err != nil {
		st.Problems.Addf(config.Notice, "Hetzner API", "could not look for servers of the try command: %v", found.err)
	}
	for _, s := range found.servers {
		others := st.Cluster != "" && s.Identity() != "" && s.Identity() != st.Cluster
		if others || s.Pool != "" || s.Gone() {
			continue
		}
		st.findf(Trial, s.Labels[config.TrialLabel],
			"The try command bought server %s %s ago, at %s a month. If no try is running, drain its Node, and run: "+
				"hetzner-autoscaler cleanup %s --trials --yes",
			s.Name, wording.Age(st.Time, s.Created), wording.Money(s.MonthlyCost(current.Prices), st.Currency),
			s.Identity().CleanupFlag())
	}
}
