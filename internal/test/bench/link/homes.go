//go:build linux

package link

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/partylinkd/partylinkd/internal/test/bench/rig"
)

// A home is the kind of network that a bridge is in.
type home struct {
	name string
	// The rules of its router, in nftables' words. A home with no NAT has no router.
	nat, forward string
}

var (
	open        = home{name: "open"}
	portKeeping = home{name: "port-keeping NAT", nat: "masquerade"}
	randomPort  = home{name: "random-port NAT", nat: "masquerade fully-random"}
	noUDP       = home{name: "no UDP", nat: "masquerade", forward: "meta l4proto udp drop;"}
)

// behindRouter makes a site whose way out is through a router, at a public address.
func (n *network) behindRouter(h home, public string) (*site, error) {
	router, err := n.add(public)
	if err != nil || h.nat == "" {
		return router, err
	}
	inside, err := n.newSite("192.168.1.20")
	if err != nil {
		return nil, err
	}
	// Like any home's, the router takes nothing from outside for itself.
	rules := fmt.Sprintf(`table ip router {
		chain out { type nat hook postrouting priority srcnat; oifname wan %s; }
		chain in { type filter hook input priority filter; iifname wan drop; }
		chain through { type filter hook forward priority filter; %s }
	}`, h.nat, h.forward)
	return inside, errors.Join(
		cable(router, "lan", inside),
		router.raise("lan", "192.168.1.1"), inside.raise("wan", inside.wan),
		inside.run("ip", "route", "add", "default", "via", "192.168.1.1"),
		router.do(func() error { return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0) }),
		router.run("nft", rules))
}

func (s *site) run(args ...string) error {
	out, err := at(s, exec.Command(args[0], args[1:]...).CombinedOutput)
	if err != nil {
		return fmt.Errorf("%s: %w. This part needs iproute2 and nftables\n%s", args[0], err, out)
	}
	return nil
}

// A meeting is two homes' bridges, linked by way of a hub.
type meeting struct {
	*bench
	*route
	hubProcess *rig.Process
	// direct is the time from the start of the bridges to their direct path, or 0.
	direct time.Duration
}

// withMeeting puts oneWay between any two machines, so the hub's path takes twice that.
func withMeeting(ctx context.Context, r *rig.Rig, guests, hosts home, measure func(*meeting) error) error {
	n := newInternet(oneWay)
	defer n.close()
	hub, err := n.add("10.9.0.9")
	if err == nil {
		n.guests, err = n.behindRouter(guests, guestsAddr)
	}
	if err == nil {
		n.hosts, err = n.behindRouter(hosts, hostsAddr)
	}
	if err != nil {
		return err
	}
	return withBenchOn(r, n, func(b *bench) error {
		m := &meeting{bench: b}
		if m.hubProcess, err = at(hub, func() (*rig.Process, error) {
			return b.Start(b.Binary, "hub", "--lobby", hub.wan+":20100", "--rendezvous", ":20102")
		}); err != nil {
			return err
		}
		defer m.hubProcess.Stop()
		if err := m.hubProcess.AwaitListening(hub.wan + ":20100"); err != nil {
			return err
		}
		via, started := []string{"--via", "http://" + hub.wan + ":20100"}, time.Now()
		m.route, err = b.startBridges(via, via)
		defer m.stop()
		for ; err == nil && m.direct == 0 && time.Since(started) < 4*time.Second; time.Sleep(5 * time.Millisecond) {
			if strings.Contains(m.processes[0].Output(), `path="direct`) {
				m.direct = time.Since(started)
			}
		}
		if err == nil {
			_, _, err = b.recruit(ctx, 0)
		}
		if err == nil {
			err = measure(m)
		}
		return m.explain(err)
	})
}

// pairsOfHomes has each pair of kinds join parties and exchange their reports.
func pairsOfHomes(ctx context.Context, r *rig.Rig) error {
	brief := *r
	brief.Duration = time.Second
	fmt.Fprintln(r.Out, "\nTwo homes and a hub, 20 ms apart")
	table := r.Table()
	fmt.Fprintln(table, "guests\thosts\tplays\tdirect path after\tmedian delay, ms")
	homes, played := []home{open, portKeeping, randomPort, noUDP}, 0
	var verdict string
	for i, guests := range homes {
		for _, hosts := range homes[i:] {
			err := withMeeting(ctx, &brief, guests, hosts, func(m *meeting) error {
				delays, err := m.report(ctx, nil, m.route)
				if err != nil {
					return err
				}
				direct := "relayed"
				if m.direct > 0 {
					direct = m.direct.Round(time.Millisecond).String()
				}
				if guests == portKeeping && hosts == portKeeping {
					verdict = outcome(m.direct > 0 && m.direct <= 2*time.Second)
				}
				played++
				fmt.Fprintf(table, "%s\t%s\tyes\t%s\t%.1f\n", guests.name, hosts.name, direct,
					millis(rig.Percentile(delays[0], 50)))
				return nil
			})
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err != nil {
				fmt.Fprintf(table, "%s\t%s\tNO\t\t\n%v\n", guests.name, hosts.name, err)
			}
		}
	}
	fmt.Fprintf(table, "%d of 10 play, target 10: %s. Port-keeping NATs, direct within 2 s: %s\n",
		played, outcome(played == 10), verdict)
	return table.Flush()
}

// failover cuts one path in the middle of the reports.
func failover(ctx context.Context, r *rig.Rig) error {
	const allowance = 50 * time.Millisecond
	fmt.Fprintf(r.Out, "\nTwo port-keeping NATs and a hub, 20 ms apart: %d parties, and a path that dies\n", parties)
	table := r.Table()
	fmt.Fprintln(table, "what dies\tmedian delay before, ms\tworst delay, ms\tmore by\ttarget")
	for _, c := range []struct {
		name string
		kill func(*meeting)
	}{
		{"the direct path", func(m *meeting) { m.directCut.Store(true) }},
		{"the hub", func(m *meeting) { m.hubProcess.Kill() }},
	} {
		err := withMeeting(ctx, r, portKeeping, portKeeping, func(m *meeting) error {
			if m.direct == 0 {
				return errors.New("there is no direct path")
			}
			before, err := m.report(ctx, nil, m.route)
			if err != nil {
				return err
			}
			// Long enough for the link to give the path up, too.
			m.Duration += 3 * time.Second
			defer func() { m.Duration -= 3 * time.Second }()
			during, err := m.report(ctx, func() { time.AfterFunc(time.Second, func() { c.kill(m) }) }, m.route)
			if err != nil {
				return err
			}
			usual, worst := rig.Percentile(before[0], 50), slices.Max(during[0])
			fmt.Fprintf(table, "%s\t%.1f\t%.1f\t%.1f\tat most %v: %s\n",
				c.name, millis(usual), millis(worst), millis(worst-usual), allowance, outcome(worst-usual <= allowance))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return table.Flush()
}
