package conform

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/partylinkd/partylinkd/internal/sim/monitor"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/wire"
)

const (
	// maxTraceLines is the number of frames that a failure shows.
	maxTraceLines = 24
	// maxWarnings limits the distinct warnings of one case.
	maxWarnings = 16
	// exitGracePeriod lets the last frames of a target that has exited arrive.
	exitGracePeriod = 300 * time.Millisecond
)

// A fixture is the state of one attempt at a case. As in package testing, a failure
// ends the case's goroutine, so cases do not check errors.
type fixture struct {
	Config
	parent   context.Context
	ctx      context.Context // ends with the first failure
	cancel   context.CancelFunc
	start    time.Time
	monitor  *monitor.Monitor
	changed  task.Signal
	workers  sync.WaitGroup
	maxLag   atomic.Int64 // see measureLag
	isSurvey bool
	hasProof atomic.Bool // see recordProof

	// Owned by the case's goroutine.
	endpoints  []*endpoint
	datagrams  *stream // from the target, on all four ports
	closers    []io.Closer
	cleanups   []func() // send what a cab sends when it leaves
	instance   *Instance
	mayRestart bool // the target may exit at this step
	lastTicks  wire.Ticks

	mu         sync.Mutex
	result     Result
	err        error
	isFinished bool // result and err are final
	mayBeLoad  bool // load on the machine can explain the failure
	trace      []string
}

func newFixture(ctx context.Context, config Config) *fixture {
	f := &fixture{
		Config: config, parent: ctx, start: time.Now(), changed: task.NewSignal(),
		monitor: monitor.New(config.Codec.Framing, nil),
	}
	f.ctx, f.cancel = context.WithCancel(ctx)
	f.datagrams = &stream{f: f}
	return f
}

// execute runs body, sets f.result or f.err, and releases everything.
func (f *fixture) execute(body func(*fixture)) {
	f.workers.Go(f.measureLag)
	done := make(chan struct{})
	go func() {
		defer close(done)
		f.openEndpoints()
		body(f)
	}()
	<-done
	f.collectFindings()
	f.finish(func() { f.result.Status = Passed })
	for _, cleanup := range slices.Backward(f.cleanups) {
		cleanup()
	}
	output := f.stopTarget()
	for _, closer := range f.closers {
		closer.Close()
	}
	f.workers.Wait()

	if f.result.Status == Passed && len(f.result.Warnings) > 0 {
		f.result.Status = Warned
	}
	if f.result.Failure != nil {
		f.result.Failure.Output = output
	}
	if f.parent.Err() != nil {
		f.err = context.Cause(f.parent)
	}
}

// finish calls setOutcome under the lock, unless the case has an outcome already.
func (f *fixture) finish(setOutcome func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.isFinished {
		f.isFinished = true
		setOutcome()
		f.cancel()
	}
}

// collectFindings adds what package check has found in the target's frames.
func (f *fixture) collectFindings() {
	for _, finding := range monitor.Findings(f.monitor) {
		switch {
		case finding.From != f.Target || f.isSurvey:
		case finding.Kind == check.Violation:
			f.recordFailure("no violation of the protocol", finding.Describe(), finding.Rule == check.MissedHeartbeat)
		default:
			f.warn("%s", finding.Describe())
		}
	}
}

// recordFailure may be called from any goroutine.
func (f *fixture) recordFailure(expected, actual string, isTiming bool) {
	f.finish(func() {
		f.result.Status = Failed
		f.result.Failure = &Failure{
			Expected: text.Clean(expected), Actual: text.Clean(actual), Frames: slices.Clone(f.trace),
		}
		f.mayBeLoad = isTiming || f.lag() > severeLag
	})
}

// fail ends the case with a failure.
func (f *fixture) fail(expected, actualFormat string, args ...any) {
	f.recordFailure(expected, fmt.Sprintf(actualFormat, args...), false)
	runtime.Goexit()
}

// failTiming is fail for a rule that a correct target can break on a busy machine.
func (f *fixture) failTiming(expected, actualFormat string, args ...any) {
	f.recordFailure(expected, fmt.Sprintf(actualFormat, args...), true)
	runtime.Goexit()
}

// requireEqual fails the case unless the field called name has the expected value.
func requireEqual[T comparable](f *fixture, name string, expected, actual T) {
	if expected != actual {
		f.fail(fmt.Sprintf("%s: %+v", name, expected), "%s: %+v", name, actual)
	}
}

// skip ends a case that does not apply to the target.
func (f *fixture) skip(reason string) {
	f.collectFindings()
	f.finish(func() { f.result.Status, f.result.SkipReason = Skipped, reason })
	runtime.Goexit()
}

// abortOnError ends the whole run if err is not nil.
func (f *fixture) abortOnError(err error) {
	if err != nil {
		f.recordError(err)
		runtime.Goexit()
	}
}

// recordError is abortOnError for any goroutine. It returns, and err must not be nil.
func (f *fixture) recordError(err error) { f.finish(func() { f.err = err }) }

// warn records a difference that cannot hang or mislead a cabinet.
func (f *fixture) warn(format string, args ...any) {
	warning := text.Clean(fmt.Sprintf(format, args...))
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.result.Warnings) < maxWarnings && !slices.Contains(f.result.Warnings, warning) {
		f.result.Warnings = append(f.result.Warnings, warning)
	}
}

func (f *fixture) addTrace(from, to netip.Addr, description string) {
	line := fmt.Sprintf("%7.3fs %v -> %v  %s", time.Since(f.start).Seconds(), from, to, text.Clean(description))
	f.mu.Lock()
	defer f.mu.Unlock()
	f.trace = append(f.trace, line)
	f.trace = f.trace[max(0, len(f.trace)-maxTraceLines):]
}

func (f *fixture) codec() wire.Codec {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.Codec
}

// prompt tells a person what to do next, if a person drives the target.
func (f *fixture) prompt(instruction string) {
	if f.Start == nil && f.Prompt != nil {
		f.Prompt(instruction)
	}
}

func (f *fixture) startTarget() {
	if f.Start == nil {
		return
	}
	f.stopTarget()
	instance, err := f.Start()
	f.abortOnError(err)
	f.instance = &instance
	f.workers.Go(func() {
		<-instance.Exited
		f.changed.Notify()
	})
}

func (f *fixture) stopTarget() (output string) {
	if f.instance != nil {
		output = f.instance.Stop()
		f.instance = nil
	}
	return output
}

func (f *fixture) hasTargetExited() bool {
	if f.instance == nil {
		return false
	}
	select {
	case <-f.instance.Exited:
		return true
	default:
		return false
	}
}

// requireRunning restarts a target that has exited at a step that allows it, and
// otherwise ends the case, which is waiting for expected.
func (f *fixture) requireRunning(expected string) {
	if !f.hasTargetExited() {
		return
	}
	if f.mayRestart {
		f.mayRestart = false
		f.startTarget()
		return
	}
	if f.instance.StartError != nil {
		f.abortOnError(f.instance.StartError())
	}
	f.sleep(exitGracePeriod)
	f.fail(expected, "the implementation exited")
}

// waitUntil reports whether isDone came true within timeout.
func (f *fixture) waitUntil(timeout time.Duration, isDone func() bool) bool {
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	for !isDone() {
		select {
		case <-f.changed:
		case <-timer.C:
			return isDone()
		case <-f.ctx.Done():
			runtime.Goexit()
		}
	}
	return true
}

func (f *fixture) sleep(duration time.Duration) { f.waitUntil(duration, func() bool { return false }) }
