package address

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

var now = time.Date(2026, time.December, 1, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) time.Time { return now.Add(-d) }

func TestStateFollowsTheNewerOfListingAndUse(t *testing.T) {
	free, taken := Address{}, Address{Assignee: 7, AssigneeSince: ago(time.Hour)}
	for name, tc := range map[string]struct {
		address Address
		use     Use
		want    State
	}{
		"nobody has it":                         {free, Use{}, Free},
		"blocked":                               {Address{Blocked: true}, Use{}, Skipped},
		"auto_delete":                           {Address{AutoDelete: true}, Use{}, Skipped},
		"an order asks for it":                  {free, Use{Holder: Order}, Booked},
		"a server has got it since the listing": {free, Use{Holder: Server}, Assigned},
		"its server is going":                   {taken, Use{GoingServer, ago(time.Minute)}, Releasing},
		"a server came and went since":          {free, Use{GoingServer, ago(time.Second)}, Releasing},
		"listed as free since its server went":  {free, Use{GoingServer, ago(time.Minute)}, Free},
		"its server does not go":                {taken, Use{GoingServer, ago(longestRelease)}, Assigned},
		"the API has just refused it":           {free, Use{Other, ago(20 * time.Second)}, NewlyAssigned},
		"refused earlier, and listed as free":   {free, Use{Other, ago(releaseLag)}, Free},
		"someone else has long had it":          {taken, Use{}, Assigned},
		"someone else was first seen to have it": {
			Address{Assignee: 7, AssigneeSince: ago(10 * time.Second)}, Use{}, NewlyAssigned,
		},
	} {
		require.Equal(t, tc.want, Listing{At: ago(10 * time.Second)}.StateOf(tc.address, Uses{0: tc.use}, now), name)
	}
}

func TestOrderTakesAFreeAddressWaitsOrFails(t *testing.T) {
	listing := Listing{Selector: "role=egress", Addresses: []Address{
		{ID: 1, Location: "hel1"},
		{ID: 2, Location: "fsn1", Blocked: true},
		{ID: 3, Location: "fsn1"},
		{ID: 4, Location: "fsn1"},
	}}
	server, order, going := Use{Holder: Server}, Use{Holder: Order}, Use{GoingServer, now}
	for name, tc := range map[string]struct {
		uses    Uses
		held    int64
		age     time.Duration
		verdict Verdict
		address int64
	}{
		"the first that is free there":          {address: 3},
		"not another order's":                   {uses: Uses{3: order}, address: 4},
		"the one that it holds":                 {uses: Uses{4: order}, held: 4, address: 4},
		"another, if its own is now skipped":    {uses: Uses{2: order}, held: 2, address: 3},
		"another, if its own has left the pool": {held: 9, address: 3},
		"a listing from before the order":       {age: time.Hour, verdict: List},
		"one is being released":                 {uses: Uses{3: server, 4: going}, verdict: Wait},
		"it may have been released by now":      {uses: Uses{3: order, 4: going}, age: freshFor, verdict: List},
		"one may have been added":               {uses: Uses{3: server, 4: server}, age: freshFor, verdict: List},
		"there is none":                         {uses: Uses{3: server, 4: order}, verdict: Fail},
	} {
		listing.At = ago(cmp.Or(tc.age, time.Second))
		got := Book(Request{Location: "fsn1", Placed: ago(time.Minute), Held: tc.held}, listing, tc.uses, now)
		require.Equal(t, tc.verdict, got.Verdict, name)
		require.Equal(t, tc.address, got.Address, name)
		if tc.verdict == Fail {
			require.EqualError(t, got.Err, `no Primary IP that matches "role=egress" is free in fsn1: `+
				`0 free, 2 in use, 1 skipped as blocked or for auto_delete`)
		}
	}
}

func TestListingRemembersSinceWhenAnAssigneeHasBeenSeen(t *testing.T) {
	first := Listing{}.Updated([]Address{{ID: 1, Assignee: 7}, {ID: 2, Assignee: 8}}, ago(time.Hour))
	next := first.Updated([]Address{{ID: 2, Assignee: 9}, {ID: 1, Assignee: 7}}, now)
	require.Equal(t, []Address{
		{ID: 1, Assignee: 7, AssigneeSince: ago(time.Hour)}, {ID: 2, Assignee: 9, AssigneeSince: now},
	}, next.Addresses)
}

func TestReleaseIsRememberedAfterItsServerIsForgotten(t *testing.T) {
	taken, free := []Address{{ID: 1, Location: "fsn1", Assignee: 7}}, []Address{{ID: 1, Location: "fsn1"}}
	listing := Listing{}.Updated(taken, ago(time.Hour)).Remembering(1, Use{GoingServer, ago(time.Minute)})
	for name, tc := range map[string]struct {
		listing Listing
		uses    Uses
		want    State
	}{
		"before the next listing":  {listing, nil, Releasing},
		"still assigned":           {listing.Updated(taken, now), nil, Releasing},
		"another server went":      {listing.Remembering(2, Use{GoingServer, now}), nil, Releasing},
		"released":                 {listing.Updated(free, now), nil, Free},
		"released, and then taken": {listing.Updated(free, now), Uses{1: {Holder: Server}}, Assigned},
	} {
		require.Equal(t, Tally{tc.want: 1}, tc.listing.Count("fsn1", tc.uses, now), name)
		require.Equal(t, tc.want == Releasing, tc.listing.AwaitsRelease(now), name)
	}
}

func TestOldListingShowsNoAddressAsFreeThatAServerHasHadSince(t *testing.T) {
	listing := Listing{At: ago(4 * time.Minute)}
	require.Equal(t, Assigned, listing.StateOf(Address{ID: 1}, Uses{1: {GoingServer, ago(3 * time.Minute)}}, now))
}

func TestReservedAddressIsSpareForNoOtherPool(t *testing.T) {
	web := Listing{
		At: now,
		Addresses: []Address{
			{ID: 1, Location: "hel1"}, {ID: 2, Location: "fsn1", Assignee: 7}, {ID: 3, Location: "fsn1"},
		},
	}
	db := Listing{At: now, Addresses: web.Addresses[2:]}
	uses := Uses{2: {GoingServer, now}}
	for _, want := range [][]int{{1, 1}, {0, 0}, {0, 0}} {
		uses.Reserve(web, "fsn1", now)
		spare := []int{web.Count("fsn1", uses, now).Spare(), db.Count("fsn1", uses, now).Spare()}
		require.Equal(t, want, spare)
	}
	require.Equal(t, 1, web.Count("hel1", uses, now).Spare())
}

func TestOrderHoldsItsAddressUntilItEnds(t *testing.T) {
	want := map[instance.Phase]Uses{
		instance.Absent: {}, instance.Failed: {},
		instance.Queued: {1: {Holder: Order}}, instance.Sending: {1: {Holder: Order}},
		instance.Unconfirmed: {1: {Holder: Order}},
		instance.Booting:     {2: {Holder: Server}}, instance.Running: {2: {Holder: Server}},
		instance.Discarding: {2: {GoingServer, now}}, instance.Deleting: {2: {GoingServer, now}},
	}
	for _, phase := range instance.Phases {
		uses := Uses{}
		uses.Add(instance.Instance{
			Phase: phase, Order: instance.Order{PrimaryIP: 1}, Server: instance.Server{PrimaryIP: 2}, StatusSince: now,
		})
		require.Equal(t, want[phase], uses, phase)
	}
}

func TestNewHolderOutranksTheServerThatIsGoing(t *testing.T) {
	uses := Uses{}
	uses.Add(instance.Instance{Phase: instance.Sending, Order: instance.Order{PrimaryIP: 1}})
	uses.Add(instance.Instance{Phase: instance.Deleting, Server: instance.Server{PrimaryIP: 1}})
	require.Equal(t, Uses{1: {Holder: Order}}, uses)
}
