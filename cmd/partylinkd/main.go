// Command partylinkd speaks the cabinet-to-cabinet link of maimai DX.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/inconshreveable/mousetrap"

	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/wire/claim"
)

// statusRival tells a supervisor not to try again: a later try could take the
// role while the rival reboots, and fail its check.
const statusRival = 3

// statusNotRun distinguishes a conformance suite that could not run from a case that failed.
const statusNotRun = 2

func main() {
	if status, isService := runAsService(); isService {
		os.Exit(status)
	}
	// The window that Explorer opens closes with the program.
	doubleClicked := mousetrap.StartedByExplorer()
	args := os.Args
	if doubleClicked && len(args) == 1 {
		args = append(args, selectDoubleClickArgs()...)
	}
	status := runUntilSignal(args)
	if doubleClicked && (status != 0 || len(os.Args) == 1) {
		awaitKey(os.Stdin, os.Stdout)
	}
	os.Exit(status)
}

func runUntilSignal(args []string) int {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal does not wait for goodbyes
	return run(ctx, args, os.Stdin, os.Stdout, os.Stderr)
}

// run returns the exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	origins, err := dispatch(ctx, args[1:], &console.Console{Stdin: stdin, Stdout: stdout, Stderr: stderr})
	if err == nil {
		return 0
	}
	if !errors.Is(err, console.ErrReported) {
		fmt.Fprintln(stderr, "partylinkd:", origins.Explain(err))
	}
	if _, refused := errors.AsType[*claim.RivalError](err); refused {
		return statusRival
	}
	if len(args) > 1 && args[1] == conformName && !errors.Is(err, console.ErrReported) {
		return statusNotRun
	}
	return 1
}
