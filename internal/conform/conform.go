// Package conform is the conformance suite. It plays the peers of one implementation,
// the target, through any [lan.Network], and validates what the target sends.
//
// Rules that a capture can show are those of package check, which sees every frame.
// The cases add what only a peer that controls the session can validate.
package conform

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// A Role is the role of the target.
type Role string

// The roles. A parent is also the delivery server, and a child a delivery client.
const (
	Host   Role = "host"
	Guest  Role = "guest"
	Parent Role = "parent"
	Child  Role = "child"
)

// Roles returns every role.
func Roles() []Role { return []Role{Host, Guest, Parent, Child} }

// IsSilent reports whether a target in this role sends nothing until it receives a frame.
func (r Role) IsSilent() bool { return r == Guest || r == Child }

// ParseRole reads the name of a role in any letter case.
func ParseRole(name string) (Role, error) {
	role := Role(strings.ToLower(strings.TrimSpace(name)))
	if !slices.Contains(Roles(), role) {
		return "", fmt.Errorf("%q is not one of host, guest, parent, child", name)
	}
	return role, nil
}

// ErrTargetRunning is the error for a frame from a target that the suite is yet to start.
var ErrTargetRunning = errors.New("a cab is already running at the target's address")

// ErrOtherCab stops the suite, which runs only alone with its target.
var ErrOtherCab = errors.New("another cab is active")

// ErrOtherFraming is the error for a running target whose frames the suite's framing does not open.
var ErrOtherFraming = errors.New("the target uses another framing or key")

// ErrUnprovenFraming is the error for a target that has sent no frame to prove the suite's framing.
var ErrUnprovenFraming = errors.New("the target has sent no frame that proves its framing")

const (
	// DefaultMusic is the song for a target that is not a real game.
	DefaultMusic = 11692
	// DefaultTimeout is the usual [Config.Timeout] of a target that needs no person.
	DefaultTimeout = 20 * time.Second
	// ListenDuration is longer than the interval of any broadcast.
	ListenDuration = wire.RecruitInterval + 500*time.Millisecond
	// maxAttempts is how often a case runs before a failure that load can cause counts.
	maxAttempts = 3
)

// A Case is one named test.
type Case struct {
	Role Role   `json:"role"`
	Name string `json:"name"`
	// Section is the anchor of the section of docs/protocol.md that states Rule.
	Section string `json:"section"`
	Rule    string `json:"rule"`

	needsSecondAddr bool
	run             func(*fixture)
}

// Citation returns the page and the anchor of the case's rule.
func (c Case) Citation() string { return "docs/protocol.md#" + c.Section }

// Cases returns the cases of role, in the order in which they run.
func Cases(role Role) []Case {
	cases := slices.Clone(map[Role][]Case{
		Host: hostCases, Guest: guestCases, Parent: parentCases, Child: childCases,
	}[role])
	for i := range cases {
		cases[i].Role = role
	}
	return cases
}

// An Instance is one run of the target.
type Instance struct {
	// Exited is closed when the target has ended.
	Exited <-chan struct{}
	// StartError, if set, returns an error once a target that never ran has ended.
	StartError func() error
	// Stop ends the target, waits for that, and returns its last output.
	Stop func() (output string)
}

// StartFunc starts an instance that calls run. Its output is the error of run.
func StartFunc(run func(context.Context) error) Instance {
	ctx, cancel := context.WithCancel(context.Background())
	exited := make(chan struct{})
	var err error
	go func() {
		defer close(exited)
		err = run(ctx)
	}()
	return Instance{Exited: exited, Stop: func() string {
		cancel()
		<-exited
		if err == nil || errors.Is(err, context.Canceled) {
			return ""
		}
		return err.Error()
	}}
}

// Config describes the target and how to reach it.
type Config struct {
	// Networks are the suite's addresses. Some cases need two.
	Networks []lan.Network
	// Tap, if set, wraps each network.
	Tap    func(lan.Network) lan.Network
	Target netip.Addr
	// Codec may have zero versions for a host or a parent, whose first frame then gives them.
	Codec wire.Codec
	// NeedsProof makes [Listen] wait for a frame of the target that opens with Codec. The cases
	// of a silent role send first, and one datagram in another framing jams a cabinet's port.
	NeedsProof bool
	// Music is the song that a guest is offered.
	Music int32
	// Timeout limits each wait for the target's start or for its players.
	Timeout time.Duration

	// Start starts a new instance. If it is nil, Prompt receives instructions for a person.
	Start  func() (Instance, error)
	Prompt func(instruction string)
}

// Listen sends nothing for [ListenDuration]. It fails if it receives a frame from another
// cab, from a target that the suite is yet to start, or from a target in another framing.
// With [Config.NeedsProof] it then waits up to [Config.Timeout] for a frame of the target.
func Listen(ctx context.Context, config Config) error {
	f := newFixture(ctx, config)
	f.isSurvey = true
	f.execute(func(f *fixture) {
		f.sleep(ListenDuration)
		if !f.NeedsProof || f.hasProof.Load() {
			return
		}
		f.prompt("Recruit once and cancel, so that a frame proves the framing. Nothing is sent until then.")
		if !f.waitUntil(f.Timeout, f.hasProof.Load) {
			f.abortOnError(ErrUnprovenFraming)
		}
	})
	return f.err
}

// Run runs one case. An error means that it has no result.
func Run(ctx context.Context, config Config, c Case) (Result, error) {
	if c.needsSecondAddr && len(config.Networks) < 2 {
		return Result{Case: c, Status: Skipped, SkipReason: "the case needs a second local address"}, nil
	}
	start := time.Now()
	for attempt := 1; ; attempt++ {
		f := newFixture(ctx, config)
		f.result.Case = c
		f.execute(func(f *fixture) {
			f.startTarget()
			c.run(f)
		})
		if f.err == nil && f.mayBeLoad && config.Start != nil && attempt < maxAttempts {
			continue
		}
		f.result.Attempts, f.result.Seconds = attempt, time.Since(start).Seconds()
		return f.result, f.err
	}
}
