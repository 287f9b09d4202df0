// Package conformtest runs the cases of `partylinkd conform` against Go code, in memory
// and in virtual time. A whole role takes a fraction of a second.
//
//	func TestHostConforms(t *testing.T) {
//		conformtest.Run(t, conformtest.Config{Role: conformtest.Host, Target: runMyHost})
//	}
//
// docs/conformance.md says what the target must do in each role.
package conformtest

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/conform"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// A Role is the role of the code under test.
type Role string

// The roles.
const (
	Host   Role = "host"
	Guest  Role = "guest"
	Parent Role = "parent" // also the delivery server
	Child  Role = "child"  // also a delivery client
)

// Music is the song that a guest is offered by default.
const Music = conform.DefaultMusic

// Config describes the code under test. Role and Target are required.
type Config struct {
	Role Role
	// Target runs the code on network until ctx ends. It is called anew for each case,
	// inside a [synctest] bubble, and must leave no goroutine behind.
	Target func(ctx context.Context, network lan.Network, codec wire.Codec) error
	// Codec defaults to plain frames with ROM version 1.55.00 and data version 1.55.03.
	Codec wire.Codec
	// Music is the song that a guest is offered. The default is [Music].
	Music int32
}

// timeout outlasts any player, and costs nothing in virtual time.
const timeout = 5 * time.Minute

// Run runs each case of the role as a subtest with the case's name, and logs its warnings.
// It starts its own bubbles, so do not call it inside [synctest.Test].
func Run(t *testing.T, config Config) {
	t.Helper()
	role, err := conform.ParseRole(string(config.Role))
	if err != nil || config.Target == nil {
		t.Fatalf("conformtest: Config needs a Target and one of the four roles, got role %q", config.Role)
	}
	config.Codec.Framing = cmp.Or(config.Codec.Framing, wire.Plain())
	config.Codec.Versions = cmp.Or(config.Codec.Versions, wire.Versions{ROM: 1_055_000, Data: 1_055_003})
	for _, c := range conform.Cases(role) {
		t.Run(c.Name, func(t *testing.T) {
			var result conform.Result
			synctest.Test(t, func(t *testing.T) { result = runCase(t, config, c) })
			switch result.Status {
			case conform.Failed:
				t.Error("\n" + result.Details())
			case conform.Warned:
				t.Log(result.Details())
			case conform.Skipped:
				t.Skip(result.SkipReason)
			}
		})
	}
}

func runCase(t *testing.T, config Config, c conform.Case) conform.Result {
	network := memlan.New(1)
	target := network.MustAdd("192.168.172.11/24")
	start := func() (conform.Instance, error) {
		return conform.StartFunc(func(ctx context.Context) error {
			return config.Target(ctx, target, config.Codec)
		}), nil
	}
	result, err := conform.Run(t.Context(), conform.Config{
		Networks: []lan.Network{network.MustAdd("192.168.172.50/24"), network.MustAdd("192.168.172.51/24")},
		Target:   target.Addr(), Codec: config.Codec, Music: cmp.Or(config.Music, Music),
		Timeout: timeout, Start: start,
	}, c)
	if err != nil {
		t.Fatal(fmt.Errorf("conformtest: %w", err))
	}
	return result
}
