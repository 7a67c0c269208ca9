package instance

// Role is a server's part in a replacement.
type Role uint8

// The roles.
const (
	// Member has none.
	Member Role = iota
	// Surge is a new server whose old one is still in service. It takes nothing of the pool's min and max.
	Surge
	// Additional is a further one for the same old server. It takes room under the max.
	Additional
	// Predecessor is an old server that is about to retire.
	Predecessor
	// Successor is a new server whose old one is retiring.
	Successor
	// Retiring is offered to the autoscaler for removal: an old server, or a new one that was given up.
	Retiring
	// Vacating is a dead server on offer that keeps its place under the max, so that no order comes before it has gone.
	Vacating
	// Lingering is a dead server that has been on offer for long. It takes nothing of the min, the max or the surge.
	Lingering
	// WrittenOff has never worked, and is on offer so that the next order can have another image or address.
	WrittenOff
)

// IsOffered reports whether the autoscaler is to remove the server.
func (r Role) IsOffered() bool {
	return r == Retiring || r == Vacating || r == Lingering || r == WrittenOff
}

// IsAwaited reports whether the server is yet to become a member.
func (r Role) IsAwaited() bool { return r == Surge || r == Additional }
