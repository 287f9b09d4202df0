//go:build linux

package relay

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/partylinkd/partylinkd/internal/test/bench/rig"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
)

const (
	heartbeat = "1,3\n"
	// A game in a song sends four reports and one heartbeat a second, and two
	// frames of its session's heartbeat in three seconds. That is six slots a
	// second, of which every eighteenth is empty.
	slots, emptySlot = 6, 18
	// rooms is how many of the games also keep a recruit in the lobby.
	rooms = 20
	// maxDelay is the game's limit for connecting, and the time between two polls.
	maxDelay = time.Second
)

// crowd runs the hub, with its usual limits, under more and more games.
func crowd(ctx context.Context, r *rig.Rig) error {
	length := 3 * r.Duration
	fmt.Fprintf(r.Out, "\nGames in a song, each sending 17 lines in 3 s "+
		"and polling a lobby of %d rooms every second, for %v\n", rooms, length)
	table := r.Table()
	defer table.Flush()
	fmt.Fprintln(table, "games\tlines/s\tpolls/s\tlost\t99% delay\t99% poll\thub cores\tload cores\thub MiB\toutcome")
	for games := 10_000; games <= 20_000; games += 2500 {
		f, err := startHub(r, games/2)
		if errors.Is(err, errRefused) {
			fmt.Fprintf(table, "%d\t\t\t\t\t\t\t\t\t%v\n", games, err)
			return nil
		} else if err != nil {
			return err
		}
		c := runCrowd(ctx, f, length)
		f.stop()
		failure := c.failure(games, length)
		fmt.Fprintf(table, "%d\t%.0f\t%.0f\t%d\t%v\t%v\t%.2f\t%.2f\t%.0f\t%s\n", games,
			float64(c.lines)/length.Seconds(), float64(c.polls)/length.Seconds(), c.lost,
			c.delay.Round(100*time.Microsecond), c.pollTime.Round(100*time.Microsecond),
			c.hubCores, c.loadCores, c.rss, cmp.Or(failure, "held"))
		if c.lost > 0 {
			table.Flush()
			fmt.Fprintf(r.Out, "The hub's log:\n%s", f.Output())
		}
		if failure != "" || ctx.Err() != nil {
			break
		}
	}
	return ctx.Err()
}

type crowdResult struct {
	slots, lines, polls      int
	lost                     int // lines, connections and requests
	delay, pollTime          time.Duration
	hubCores, loadCores, rss float64
}

// failure says what gave way, if anything.
func (c crowdResult) failure(games int, length time.Duration) string {
	short := func(count, perSecond int) bool {
		return float64(count) < 0.98*float64(games*perSecond)*length.Seconds()
	}
	switch behind := short(c.slots, slots) || short(c.polls, 1); {
	case c.lost > 0:
		return "lines or requests were lost"
	case behind && c.hubCores+c.loadCores < 0.85*float64(runtime.NumCPU()):
		return "the load fell behind its rate with cores to spare: is the machine busy?"
	case behind:
		return "out of CPU: the load fell behind its rate"
	case c.delay > maxDelay || c.pollTime > maxDelay:
		return "delays passed a second"
	}
	return ""
}

func runCrowd(ctx context.Context, f *forwarder, length time.Duration) (c crowdResult) {
	f.listen()
	games, beats := len(f.players), 0
	var files syscall.Rlimit
	syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)
	lobby := &lobbyLoad{files: make(chan struct{}, min(int(min(files.Cur, math.MaxInt32))-games-32, games))}
	ticks := make([]chan struct{}, games)
	var pollers sync.WaitGroup
	for i, p := range f.players {
		ticks[i] = make(chan struct{}, 1)
		pollers.Go(func() { lobby.poll(p, i < rooms, ticks[i]) })
	}
	asked := 0
	send := func(i int) {
		game := i % games
		switch slot := i/games + game; {
		case slot%emptySlot == 1:
			return
		case slot%slots != 0:
			f.players[game].sendStamped()
			return
		}
		f.players[game].write([]byte(heartbeat))
		beats++
		select {
		case ticks[game] <- struct{}{}:
			asked++
		default: // it is two polls behind
		}
	}
	settle := func() (delays, polls []time.Duration, lost int) {
		delays, lost = f.collect()
		await(func() bool { return int(f.echoes.Load()) >= beats && lobby.times.len() >= asked })
		polls, asked = lobby.times.take(), 0
		return delays, polls, lost
	}
	pace(ctx, slots*games, 2*time.Second, time.Millisecond, send) // opens the lobby's connections
	_, _, c.lost = settle()

	began, hubCPU, loadCPU, warmBeats := time.Now(), f.CPU(), rig.OwnCPU(), beats
	c.slots = pace(ctx, slots*games, length, time.Millisecond, send)
	c.lines = f.sent + beats - warmBeats
	elapsed := float64(time.Since(began))
	c.hubCores, c.loadCores, c.rss = float64(f.CPU()-hubCPU)/elapsed, float64(rig.OwnCPU()-loadCPU)/elapsed, f.RSS()
	delays, polls, lost := settle()
	for _, tick := range ticks {
		close(tick)
	}
	pollers.Wait()
	c.lost += lost + beats - int(f.echoes.Load()) + int(f.broken.Load()+lobby.failures.Load())
	c.polls, c.delay, c.pollTime = len(polls), rig.Percentile(delays, 99), rig.Percentile(polls, 99)
	return c
}

// A lobbyLoad is the HTTP side of a crowd. It writes its requests by hand, since
// an http.Client would take more of the machine than the hub does.
type lobbyLoad struct {
	files    chan struct{} // one for each connection, so that the load does not run out of descriptors
	times    samples
	failures atomic.Int64
}

// poll polls once for each tick, and as a host posts at every fifth.
func (l *lobbyLoad) poll(p *player, hosts bool, ticks <-chan struct{}) {
	poll := []byte("GET " + wlproto.PathList + " HTTP/1.1\r\nHost: hub\r\n\r\n")
	v := lobbyClient{files: l.files, dialer: &p.dialer}
	defer v.close()
	n := 0
	for range ticks {
		began := time.Now()
		if hosts && n%5 == 0 && v.ask(p.recruitPost()) != nil || v.ask(poll) != nil {
			l.failures.Add(1)
		}
		l.times.add(time.Since(began))
		n++
	}
}

func (p *player) recruitPost() []byte {
	info := wire.RecruitInfo{Mecha: p.mecha(), Music: p.mecha().Music, StartTicks: 638725464510308001}
	body, _ := wire.AppendBody(nil, &wire.StartRecruit{RecruitInfo: info})
	recruit, _, _ := wlproto.ParseRecruit(body)
	body = recruit.Post(p.keychip)
	const format = "POST %s HTTP/1.1\r\nHost: hub\r\nContent-Length: %d\r\n\r\n%s"
	return fmt.Appendf(nil, format, wlproto.PathStart, len(body), body)
}

// A lobbyClient keeps its connection to the lobby for as long as the hub lets it.
type lobbyClient struct {
	files  chan struct{}
	dialer *net.Dialer
	conn   net.Conn
}

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 16<<10) }}

func (v *lobbyClient) ask(request []byte) (err error) {
	if v.conn == nil {
		v.files <- struct{}{}
		if v.conn, err = v.dialer.Dial("tcp4", lobbyAddr); err != nil {
			<-v.files
			return err
		}
	}
	v.conn.SetDeadline(time.Now().Add(timeout))
	v.conn.Write(request)
	answers := readers.Get().(*bufio.Reader)
	defer readers.Put(answers)
	answers.Reset(v.conn)
	answer, err := http.ReadResponse(answers, nil)
	if err == nil {
		_, err = answers.Discard(int(answer.ContentLength))
	}
	if err != nil || answer.Close {
		v.close()
	}
	if err == nil && answer.StatusCode != http.StatusOK {
		err = errors.New(answer.Status)
	}
	return err
}

func (v *lobbyClient) close() {
	if v.conn != nil {
		v.conn.Close()
		v.conn = nil
		<-v.files
	}
}
