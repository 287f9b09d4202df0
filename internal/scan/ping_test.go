package scan

import (
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/advertise"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

func TestPingTimesBothKindsOfRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, want := cabtest.NewLAN(t), make(roundTrips)
		l.Memory().SetFaults(memlan.Faults{Delay: 3 * time.Millisecond})
		for _, kind := range []wire.AdvertiseKind{wire.KindRanking, wire.KindAdvertise} {
			node := l.Node()
			config := advertise.Config{Network: node, Codec: l.Codec(), Wait: time.Hour,
				Kinds: []wire.AdvertiseKind{kind}}
			test.Run(t, test.Must(advertise.New(config)).Run)
			want[node.Addr()] = 6 * time.Millisecond
		}
		if got, err := ping(t.Context(), l.Node(), l.Codec(), 2); err != nil || !maps.Equal(got, want) {
			t.Errorf("ping = %v, %v", got, err)
		}
	})
}
