package lan

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire/diag"
)

const (
	pollInterval = time.Second
	// downPolls lets sessions ride out a cable that is out for a moment.
	downPolls = 3
)

var (
	errLost  = fmt.Errorf("the interface has changed or is %w", ErrNotUp)
	errMoved = errors.New("another address is to be used")
)

// Keep calls run on the LAN that spec names, and waits for it first if need be.
// When the interface stays down, is recreated or changes its address, Keep
// cancels run and starts over. It returns when run returns for any other
// reason, or with nil once ctx ends.
//
// If spec names an interface with addresses in several subnets, Keep starts at
// the first, moves if cabs are heard only at another, and then stays there.
func Keep(ctx context.Context, spec Spec, log zerolog.Logger, run func(context.Context, *Interface) error) error {
	var attached Attachment
	addresses := &chooser{spec: spec, probes: make(map[Attachment]*probe)}
	defer addresses.probeOnly(nil)
	reported := diag.NewSet(log)
	for {
		network, err := addresses.choose()
		if err == nil {
			if network.attachment != attached {
				attached = network.attachment
				log.Info().Stringer("lan", attached).Msg("attached to the LAN")
			}
			err = runWhileUp(ctx, addresses, network, run)
		}
		if err == errLost || err == errMoved {
			attached = Attachment{}
			reported.Replace(nil)
		}
		if err == errMoved {
			continue
		}
		if !errors.Is(err, ErrNotUp) {
			return err
		}
		waiting := diag.Wrap(Waiting, err, nil)
		if cause, ok := errors.AsType[*diag.Diagnostic](err); ok {
			waiting.Subject = string(cause.Kind) // so that each new cause is logged
		}
		reported.Replace([]*diag.Diagnostic{waiting})
		if !task.Sleep(ctx, pollInterval) {
			return nil
		}
	}
}

// runWhileUp returns the error of run, or errLost or errMoved if the LAN cut it short.
func runWhileUp(ctx context.Context, addresses *chooser, network *Interface,
	run func(context.Context, *Interface) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- run(ctx, network) }()

	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	outcome := errLost
	for down := 0; down < downPolls; {
		select {
		case err := <-done:
			return err
		case <-poll.C:
		}
		if err := network.checkHolders(); err != nil {
			cancel()
			<-done
			return err
		}
		switch now, err := addresses.choose(); {
		case errors.Is(err, ErrNotUp):
			down++
		case err == nil && now != network:
			down, outcome = downPolls, errMoved
		default:
			down = 0
		}
	}
	cancel()
	<-done
	return outcome
}
