package memlan_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

func listen(t *testing.T, n *memlan.Node) lan.PacketConn {
	conn, err := n.ListenPacket(50100)
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

// sendHundred returns the numbers that arrive, and how long each took.
func sendHundred(t *testing.T, seed uint64, faults memlan.Faults) (numbers []byte, delays []time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		l := memlan.New(seed)
		l.SetFaults(faults)
		a, b := pair(l)
		sender, receiver, start := listen(t, a), listen(t, b), time.Now()
		for i := range byte(100) {
			sender.Send(b.Addr(), []byte{i})
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Second)
		for range len(receiver.Packets()) {
			p := <-receiver.Packets()
			numbers, delays = append(numbers, p.Data[0]),
				append(delays, p.At.Sub(start)-time.Duration(p.Data[0])*time.Millisecond)
		}
	})
	return numbers, delays
}

func TestDatagramFaults(t *testing.T) {
	const ms = time.Millisecond
	numbers, delays := sendHundred(t, 1, memlan.Faults{Delay: 20 * ms, Jitter: 10 * ms})
	if lo, hi := slices.Min(delays), slices.Max(delays); len(numbers) != 100 || !slices.IsSorted(numbers) ||
		lo < 20*ms || hi > 30*ms || lo == hi {
		t.Errorf("with jitter: %v after %v to %v", numbers, lo, hi)
	}
	if numbers, _ = sendHundred(t, 1, memlan.Faults{Loss: 0.3}); len(numbers) < 55 || len(numbers) > 85 {
		t.Errorf("with 30%% loss, %d arrived", len(numbers))
	}
	if numbers, _ = sendHundred(t, 1, memlan.Faults{Duplicate: 1}); len(numbers) != 200 {
		t.Errorf("with duplicates, %d arrived", len(numbers))
	}
	if numbers, _ = sendHundred(t, 1, memlan.Faults{Reorder: 0.2}); len(numbers) != 100 || slices.IsSorted(numbers) {
		t.Errorf("with reordering: %v", numbers)
	}
}

func TestTheSeedDecidesTheFaults(t *testing.T) {
	run := func(seed uint64) string {
		return fmt.Sprint(sendHundred(t, seed, memlan.Faults{Jitter: time.Millisecond, Loss: 0.2, Duplicate: 0.2,
			Reorder: 0.2}))
	}
	if first := run(1); first != run(1) || first == run(2) {
		t.Error("the same seed must give the same faults, and another seed others")
	}
}

// writeHundred returns the pieces in which a hundred writes are read.
func writeHundred(t *testing.T, faults memlan.Faults) (pieces int, took time.Duration, err error) {
	synctest.Test(t, func(t *testing.T) {
		l := memlan.New(1)
		a, b := pair(l)
		near, far := connect(t, a, b)
		l.SetFaults(faults)
		want, start := bytes.Repeat([]byte("twenty bytes of data"), 100), time.Now()
		for chunk := range slices.Chunk(want, 20) {
			near.Write(chunk)
			time.Sleep(time.Millisecond)
		}
		near.Close()
		var got []byte
		for buf := make([]byte, 4096); err == nil; pieces++ {
			var n int
			n, err = far.Read(buf)
			got = append(got, buf[:n]...)
		}
		if took = time.Since(start); err == io.EOF && !bytes.Equal(got, want) {
			t.Errorf("read %q", got)
		}
	})
	return pieces - 1, took, err
}

func TestStreamFaults(t *testing.T) {
	if pieces, _, err := writeHundred(t, memlan.Faults{Split: 1}); pieces < 200 || err != io.EOF {
		t.Errorf("split into %d pieces, %v", pieces, err)
	}
	if pieces, _, err := writeHundred(t, memlan.Faults{Join: 0.2}); pieces > 50 || err != io.EOF {
		t.Errorf("joined into %d pieces, %v", pieces, err)
	}
	if _, took, err := writeHundred(t, memlan.Faults{Loss: 0.2}); took < 200*time.Millisecond || err != io.EOF {
		t.Errorf("with loss it took %v, %v", took, err)
	}
	if _, _, err := writeHundred(t, memlan.Faults{Reset: 0.2}); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("with resets: %v", err)
	}
}

func TestPartition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := memlan.New(1)
		a, b := pair(l)
		near, far := connect(t, a, b)
		sender, receiver := listen(t, a), listen(t, b)

		l.Partition(a)
		sender.Broadcast([]byte("lost"))
		near.Write([]byte("held"))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := a.Dial(ctx, netip.AddrPortFrom(b.Addr(), 1)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("dialing across the cut gave %v", err)
		}
		start := time.Now()
		time.AfterFunc(time.Minute, l.Heal)
		if n, err := far.Read(make([]byte, 9)); n != 4 || err != nil || time.Since(start) != time.Minute ||
			len(receiver.Packets()) > 0 {
			t.Errorf("read %d bytes, %v, after %v, and %d datagrams", n, err, time.Since(start),
				len(receiver.Packets()))
		}
	})
}

func TestARemovedNodeSaysNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := memlan.New(1)
		a, b := pair(l)
		near, far := connect(t, a, b)
		a.Remove()
		near.Close()
		far.SetReadDeadline(time.Now().Add(time.Hour))
		if _, err := far.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("the peer read %v", err)
		}
		if _, err := l.Add(a.Prefix()); err != nil {
			t.Errorf("the address is not free: %v", err)
		}
	})
}

func TestSubnetsShareOnlyUnicast(t *testing.T) {
	l := memlan.New(1)
	a, b := l.MustAdd("10.0.1.1/24"), l.MustAdd("10.0.2.1/24")
	sender, receiver := listen(t, a), listen(t, b)
	sender.Broadcast([]byte("near"))
	sender.Send(b.Addr(), []byte("far"))
	if p := <-receiver.Packets(); string(p.Data) != "far" {
		t.Errorf("got %q", p.Data)
	}
}

func TestUDPConn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := pair(memlan.New(1))
		client, _ := a.ListenUDP(0)
		server, _ := b.ListenUDP(443)
		if _, err := b.ListenUDP(443); !errors.Is(err, syscall.EADDRINUSE) {
			t.Errorf("listening twice gave %v", err)
		}
		client.WriteTo([]byte("hi"), server.LocalAddr())
		buf := make([]byte, 9)
		if n, from, err := server.ReadFrom(buf); n != 2 || from.String() != client.LocalAddr().String() {
			t.Errorf("read %d bytes from %v, %v", n, from, err)
		}
		time.AfterFunc(time.Second, func() { server.SetReadDeadline(time.Now()) })
		if _, _, err := server.ReadFrom(buf); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a moved deadline gave %v", err)
		}
	})
}
