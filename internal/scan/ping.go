package scan

import (
	"context"
	"net/netip"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

const (
	// pingTime is how long a cab itself waits for responses.
	pingTime   = time.Second
	maxAnswers = 1024
)

type roundTrips map[netip.Addr]time.Duration

// scanWithPing listens on options.LAN, and pings once sending is known to be safe.
func scanWithPing(ctx context.Context, options Options) (*Result, error) {
	network, err := lan.Open(options.LAN)
	if err != nil {
		return nil, err
	}
	// The watcher does not log, since the result has its findings.
	watcher, err := survey.Listen(network, survey.Config{
		Framing: options.Framing, Versions: options.Versions, Log: zerolog.Nop(),
	})
	if err != nil {
		return nil, err
	}
	options.Log.Info().Stringer("lan", network.Attachment()).Msgf("listening for %v", options.Duration)
	result, start := new(Result), time.Now()
	err = task.Beside(func(ctx context.Context) (err error) {
		// Even a short scan listens before it sends.
		readyCtx, cancel := context.WithTimeout(ctx, max(options.Duration, survey.RecruitListenTime+time.Second))
		defer cancel()
		codec, readyErr := watcher.Ready(readyCtx)
		if readyErr == nil {
			result.RoundTrips, err = ping(ctx, watcher.Guard(network), codec, len(watcher.Summary().Cabs))
		} else if reason := watcher.Snapshot().MutedReason; reason != nil {
			result.NoPing = explain.Error(reason)
		}
		task.Sleep(ctx, time.Until(start.Add(options.Duration)))
		return err
	}, watcher.Run)(ctx)
	if err != nil {
		return nil, err
	}
	report := watcher.Summary()
	result.Name, result.Listened = network.Attachment().String(), time.Since(start)
	result.Cabs, result.Findings = report.Cabs, explain.Diagnostics(report.Findings)
	return result, nil
}

// ping broadcasts an AdvertiseRequest, and times the answers. No known cabinet
// gives one, and a virtual cab answers only its own kind of round, so the other
// kind is tried while fewer than the expected have. No cab is told to go.
func ping(ctx context.Context, network lan.Network, codec wire.Codec, expected int) (roundTrips, error) {
	socket, err := transport.OpenSocket(network, wire.AdvertisePort, codec, drops.New(zerolog.Nop()))
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	answers := make(roundTrips)
	for _, kind := range []wire.AdvertiseKind{wire.KindAdvertise, wire.KindRanking} {
		if ctx.Err() == nil && len(answers) < max(expected, 1) {
			answers.ask(ctx, socket, wire.Advertiser{Addr: network.Prefix().Addr(), Kind: kind})
		}
	}
	return answers, nil
}

func (r roundTrips) ask(ctx context.Context, socket *transport.Socket, asker wire.Advertiser) {
	askedAt, timeout := time.Now(), time.After(pingTime)
	socket.Broadcast(&wire.AdvertiseRequest{Advertiser: asker})
	for {
		select {
		case <-ctx.Done():
			return
		case <-timeout:
			return
		case packet := <-socket.Packets():
			for m := range socket.Messages(packet) {
				_, known := r[packet.From.Addr()]
				if answer, ok := m.(*wire.AdvertiseResponse); ok && answer.Kind == asker.Kind && !known &&
					len(r) < maxAnswers {
					r[packet.From.Addr()] = packet.At.Sub(askedAt)
				}
			}
		}
	}
}
