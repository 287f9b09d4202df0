package hub

import (
	"time"

	"github.com/partylinkd/partylinkd/wire"
)

// The limits, which docs/reference/limits.md lists. A game sends about six lines
// and makes one request a second.
const (
	maxConnections = 50_000 // to the relay, and as many to the lobby
	maxKeychip     = 64
	maxEarlyLines  = 64 // before the start line
	maxStreams     = 32 // of one client as a guest, and as many as a host
	joinFrames     = 8  // to each end of a new stream, that are not charged
	maxHeld        = 8  // frames of a guest that waits
	maxUserIDs     = 8  // that are remembered of one guest or host
	maxQueued      = 128 << 10
	maxPostBytes   = 8 << 10
	maxLobbyName   = 64
	maxOrigins     = 200_000

	startTimeout   = 5 * time.Second
	silenceTimeout = 20 * time.Second
	stallTimeout   = 5 * time.Second
	// A new connection with a client's keychip replaces it once it has been idle for
	// redialIdleTimeout, or for takeoverIdleTimeout if their origins differ.
	redialIdleTimeout   = 3 * time.Second
	takeoverIdleTimeout = 5 * time.Second
	// inFlightTimeout is how long after a redial the old connection's last lines may arrive.
	inFlightTimeout = time.Second
	connectTimeout  = 10 * time.Second
	// joinTimeout is how long a guest that has not joined keeps the seat from one that waits.
	joinTimeout = 3 * time.Second
	// reopenTimeout is how long a guest waits for a host that has finished recruiting to post again.
	reopenTimeout = time.Second
	// sessionLifetime is how long a host's session may outlive its guest's last frame.
	sessionLifetime = wire.HeartbeatTimeout + time.Second
	seatTimeout     = 15 * time.Second
	partyTimeout    = 10 * time.Second
	streamTimeout   = time.Minute
	roomTimeout     = 30 * time.Second

	checkInterval  = 2 * time.Second
	drainInterval  = 250 * time.Millisecond
	lastFramesTime = 2 * time.Second
	// lateJoinTimeout is how long a stopping hub waits for a rejected guest's RequestJoin.
	lateJoinTimeout = time.Second
	// joinResultDelay lets a game read its JoinResult before the hub disconnects it,
	// which makes a mod discard its streams.
	joinResultDelay = 500 * time.Millisecond

	// Config.NoRateLimits lifts the rest.

	lineRate, lineBurst               = 100, 500 // from one client
	unsolicitedRate, unsolicitedBurst = 2, 32    // connects and datagrams from one client
	strangerRate, strangerBurst       = 10, 64   // lines to one client from outside its party
	postRate, postBurst               = 5, 20    // starts of a recruit for one client
	requestRate, requestBurst         = 100, 300 // polls from one origin, and as many new relay connections
	// maxRequestDelay is how long a poll may wait for its origin's rate.
	maxRequestDelay = time.Second
	// freePollInterval is how often a kept connection may poll without a charge to its origin.
	freePollInterval    = 500 * time.Millisecond
	maxOriginClients    = 64
	maxOriginLobbyConns = 128
	maxOriginStreams    = 16 // to one host
	maxOriginRooms      = 16 // in one lobby
)
