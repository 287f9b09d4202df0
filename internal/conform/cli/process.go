package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/partylinkd/partylinkd/internal/conform"
	"github.com/partylinkd/partylinkd/internal/text"
)

const (
	// stopTimeout is how long the target has to end before it is killed.
	stopTimeout = 2 * time.Second
	// maxOutputLength is how many of the target's last bytes a failure shows.
	maxOutputLength = 2000
)

// A tailBuffer keeps the last [maxOutputLength] bytes.
type tailBuffer struct{ data []byte }

func (b *tailBuffer) Write(data []byte) (int, error) {
	b.data = append(b.data, data...)
	b.data = b.data[max(0, len(b.data)-maxOutputLength):]
	return len(data), nil
}

// startProcess runs commandLine through the shell, in a process group of its own.
func startProcess(commandLine string) (conform.Instance, error) {
	var output tailBuffer
	cmd := newShellCommand(commandLine)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, stopTimeout
	err := cmd.Start()
	if err != nil {
		return conform.Instance{}, fmt.Errorf("--run: %w", err)
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		cmd.Wait()
	}()
	stop := func() string {
		var lines []string
		select {
		case <-exited:
			lines = append(lines, cmd.ProcessState.String())
		default:
		}
		stopProcessGroup(cmd.Process, exited)
		<-exited
		for line := range strings.Lines(string(output.data)) {
			lines = append(lines, text.Clean(strings.TrimRight(line, "\r\n")))
		}
		return strings.Join(lines, "\n")
	}
	startError := func() error {
		if !slices.Contains(notRunStatuses, cmd.ProcessState.ExitCode()) {
			return nil
		}
		message := text.Clean(strings.TrimSpace(string(output.data)))
		return fmt.Errorf("--run: the shell could not run the command: %s", message)
	}
	return conform.Instance{Exited: exited, StartError: startError, Stop: stop}, nil
}
