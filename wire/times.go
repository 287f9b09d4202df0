package wire

import "time"

// The times that a cabinet keeps.
const (
	// HeartbeatInterval is the time between two [HeartBeatRequest] of a session.
	HeartbeatInterval = 3 * time.Second
	// HeartbeatTimeout is the longest that a peer may go without sending one.
	HeartbeatTimeout = 6 * time.Second
	// RecruitInterval is the time between a host's broadcasts of its recruit.
	RecruitInterval = 5 * time.Second
	// RecruitLifetime is how long a cab lists a recruit that it does not hear again.
	RecruitLifetime = time.Minute
	// LeadIn is the time from [StatePlay] to the start of the song's clock.
	LeadIn = time.Second
	// ReportInterval is the time on the song's clock between two [ClientPlayInfo].
	ReportInterval = 250 * time.Millisecond
)

// StillRecruiting reports whether it is safe to connect to a host whose recruit
// was last heard at the given time. One that has missed a broadcast may be in
// mid-song, its FinishRecruit lost, and a connection would then end that song.
// Ask at the moment of dialling, after reading all that has arrived.
func StillRecruiting(lastHeard time.Time) bool {
	// The monotonic clock stands still while a laptop sleeps, so ask the wall clock too.
	return max(time.Since(lastHeard), time.Since(lastHeard.Round(0))) <= RecruitInterval+time.Second
}
