package main

import (
	"context"
	"io"
	"os"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/eventlog"
)

// runAsService runs the command line under the service manager, if that is what
// started the program.
func runAsService() (status int, isService bool) {
	if isService, _ := svc.IsWindowsService(); !isService {
		return 0, false
	}
	events, err := eventlog.Open("partylinkd")
	if err != nil {
		return 1, true // with nowhere to say why
	}
	defer events.Close()
	// A service with a process of its own may have been given any name.
	if err := svc.Run("partylinkd", service{eventLog{events}}); err != nil {
		io.WriteString(eventLog{events}, "partylinkd: "+err.Error())
		return 1, true
	}
	return 0, true
}

type service struct{ stderr io.Writer }

// Execute implements [svc.Handler].
func (s service) Execute(_ []string, requests <-chan svc.ChangeRequest, changes chan<- svc.Status) (bool, uint32) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	ended := make(chan int)
	go func() { ended <- run(ctx, os.Args, strings.NewReader(""), io.Discard, s.stderr) }()

	current := svc.Status{State: svc.Running, Accepts: svc.AcceptStop | svc.AcceptShutdown}
	var progress <-chan time.Time
	for {
		changes <- current
		select {
		case status := <-ended:
			if status == statusRival {
				status = 0 // the manager would restart it after any failure
			}
			return status != 0, uint32(status)
		case request := <-requests:
			if request.Cmd == svc.Stop || request.Cmd == svc.Shutdown {
				stop()
				current, progress = svc.Status{State: svc.StopPending, WaitHint: 5000}, time.Tick(time.Second)
			}
		case <-progress:
			current.CheckPoint++ // a hub waits for its songs, and must not look hung
		}
	}
}

// An eventLog makes each line an entry of the Application log.
type eventLog struct{ log *eventlog.Log }

// Write takes what does not come from the logger: why a command failed.
func (l eventLog) Write(line []byte) (int, error) { return l.WriteLevel(zerolog.ErrorLevel, line) }

// WriteLevel implements [zerolog.LevelWriter].
func (l eventLog) WriteLevel(level zerolog.Level, line []byte) (int, error) {
	const eventID = 1
	report := l.log.Error
	switch {
	case level < zerolog.WarnLevel:
		report = l.log.Info
	case level == zerolog.WarnLevel:
		report = l.log.Warning
	}
	return len(line), report(eventID, strings.TrimSpace(string(line)))
}
