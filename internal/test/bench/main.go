//go:build linux

// Command bench runs partylinkd, haproxy and kcptun on the same loads, and
// prints medians and ratios. Run it from the repository:
//
//	go run ./internal/test/bench [flags] [part ...]
//
// It works in a network namespace of its own, so no load can leave the machine.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/partylinkd/partylinkd/internal/test/bench/link"
	"github.com/partylinkd/partylinkd/internal/test/bench/relay"
	"github.com/partylinkd/partylinkd/internal/test/bench/rig"
)

// dirVariable tells the copy of this program in the namespace where to work.
const dirVariable = "BENCH_NAMESPACE_DIR"

func main() {
	parts := slices.Concat(link.Parts(), relay.Parts())
	r := &rig.Rig{Dir: os.Getenv(dirVariable), Out: os.Stdout}
	flag.IntVar(&r.Rounds, "rounds", 5, "how many times each side runs")
	flag.DurationVar(&r.Duration, "duration", 4*time.Second, "how long each run is measured")
	flag.StringVar(&r.Binary, "binary", "", "measure this partylinkd instead of building one")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: go run ./internal/test/bench [flags] [part ...]\n\nParts (all, if none is named):")
		for _, part := range parts {
			fmt.Fprintf(os.Stderr, "  %-12s %s\n", part.Name, part.About)
		}
		fmt.Fprintln(os.Stderr, "\nFlags:")
		flag.PrintDefaults()
	}
	flag.Parse()
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(parts, func(part rig.Part) bool { return part.Name == name }) {
			fail(fmt.Errorf("no part is named %q: -help lists them, and flags go first", name))
		}
	}
	if r.Rounds < 1 || r.Duration <= 0 {
		fail(fmt.Errorf("-rounds and -duration must be more than 0"))
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if r.Dir == "" {
		fail(enterNamespace(ctx, r.Binary))
		return
	}
	fail(run(ctx, r, slices.DeleteFunc(parts, func(part rig.Part) bool {
		return flag.NArg() > 0 && !slices.Contains(flag.Args(), part.Name)
	})))
}

func fail(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// enterNamespace builds partylinkd, and runs this program again where there is
// no network but loopback.
func enterNamespace(ctx context.Context, binary string) error {
	dir, err := os.MkdirTemp("", "partylinkd-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if binary == "" {
		binary = filepath.Join(dir, "partylinkd")
		build := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/partylinkd/partylinkd/cmd/partylinkd")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("build partylinkd: %w\n%s", err, out)
		}
	}
	inner := exec.CommandContext(ctx, "/proc/self/exe", append([]string{"-binary", binary}, os.Args[1:]...)...)
	inner.Env = append(os.Environ(), dirVariable+"="+dir, "STATE_DIRECTORY="+dir)
	inner.Stdout, inner.Stderr = os.Stdout, os.Stderr
	inner.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		inner.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		inner.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		inner.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	if err := inner.Start(); err != nil {
		return fmt.Errorf("make a network namespace: %w. Run this as root", err)
	}
	return inner.Wait()
}

func run(ctx context.Context, r *rig.Rig, parts []rig.Part) error {
	loopback, err := netlink.LinkByName("lo")
	if err == nil {
		err = netlink.LinkSetUp(loopback)
	}
	if err != nil {
		return fmt.Errorf("bring up loopback: %w", err)
	}
	fmt.Fprintf(r.Out, "%d cores, shared with the load; %s; medians of %d rounds of %v\n", runtime.NumCPU(), runtime.Version(), r.Rounds, r.Duration)
	for _, part := range parts {
		if err := part.Run(ctx, r); err != nil {
			return fmt.Errorf("%s: %w", part.Name, err)
		}
	}
	return nil
}
