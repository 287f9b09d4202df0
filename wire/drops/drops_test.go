package drops_test

import (
	"fmt"
	"io"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
)

func TestAllAreCountedAndFewAreLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		counter := drops.New(zerolog.New(&log))
		for i := range 150 {
			counter.Add(netip.Addr{}, fmt.Errorf("%w: %d", wire.ErrSize, i))
			time.Sleep(100 * time.Millisecond)
		}
		counter.Add(netip.Addr{}, drops.Reason("too many"))
		counter.Add(netip.Addr{}, io.ErrClosedPipe)
		if diff := cmp.Diff(map[string]uint64{"bad_frame_size": 150, "too many": 1, "network_error": 1}, counter.Counts()); diff != "" {
			t.Error(diff)
		}
		if lines := strings.Count(log.String(), "\n"); lines != 4 {
			t.Errorf("logged %d lines:\n%s", lines, &log)
		}
	})
}
