package setup

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/width"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/invite"
	"github.com/partylinkd/partylinkd/internal/text"
)

// pasteTimeout is the longest gap between the lines of one paste.
const pasteTimeout = 200 * time.Millisecond

var (
	errCancelled  = errors.New("setup was cancelled, and wrote no file")
	errEndOfInput = errors.New("the input ended before the last answer, and setup wrote no file. " +
		"To run it with no questions, give the answers as flags and add --yes")
	errUnexpectedCredential = errors.New(`that is an invite, a secret or a token, and no answer to this question. ` +
		`Setup asks for an invite after you choose "Play with friends" and "Paste the invite"`)
	errReadTimeout = errors.New("no input line before the timeout")
)

// A prompter asks questions on a line-buffered terminal, or on any pair of streams.
type prompter struct {
	lines *bufio.Scanner
	out   io.Writer
	// useDefaults makes each question return its default, without output.
	useDefaults bool
	// isTerminal is true if the output is a terminal, which no log records.
	isTerminal bool
	// pending receives the result of the read in progress, if any. There is no
	// read-ahead, so that sudo can use the terminal between questions.
	pending chan bool
}

func newPrompter(in io.Reader, out io.Writer, useDefaults bool) *prompter {
	return &prompter{lines: bufio.NewScanner(in), out: out, useDefaults: useDefaults, isTerminal: console.IsTerminal(out)}
}

// printParagraph prints wrapped text after an empty line.
func (p *prompter) printParagraph(paragraph string) {
	fmt.Fprintln(p.out)
	text.WriteProse(p.out, "", text.Clean(paragraph))
}

// printLines prints indented lines without wrapping, so that they can be copied.
func (p *prompter) printLines(lines ...string) {
	for _, line := range lines {
		fmt.Fprintln(p.out, "    "+text.Clean(line))
	}
}

// printError prints why an answer was rejected.
func (p *prompter) printError(err error) {
	text.WriteProse(p.out, "  ! ", text.Clean(explain.Error(err)))
}

// readLine returns the next line without surrounding space. timeout may be nil.
func (p *prompter) readLine(ctx context.Context, timeout <-chan time.Time) (string, error) {
	if p.pending == nil {
		pending := make(chan bool, 1)
		p.pending = pending
		go func() { pending <- p.lines.Scan() }()
	}
	select {
	case <-ctx.Done():
		fmt.Fprintln(p.out)
		return "", errCancelled
	case <-timeout:
		return "", errReadTimeout
	case hasLine := <-p.pending:
		p.pending = nil
		if hasLine {
			return strings.TrimSpace(strings.TrimPrefix(p.lines.Text(), "\uFEFF")), nil
		}
	}
	fmt.Fprintln(p.out)
	if err := p.lines.Err(); err != nil {
		return "", fmt.Errorf("read an answer: %w", err)
	}
	return "", errEndOfInput
}

// ask repeats a prompt until accept returns nil. An empty line stands for defaultAnswer.
func (p *prompter) ask(ctx context.Context, label, defaultAnswer string, accept func(answer string) error) error {
	if p.useDefaults {
		return accept(defaultAnswer)
	}
	if defaultAnswer != "" {
		label += " [" + text.Clean(defaultAnswer) + "]"
	}
	for {
		fmt.Fprint(p.out, label+": ")
		answer, err := p.readLine(ctx, nil)
		if err != nil {
			return err
		}
		if invite.ContainsPrefix(answer) || config.ContainsCredential(answer) { // an invite's first line may be short
			p.printError(errUnexpectedCredential)
			p.discardPaste(ctx)
			continue
		}
		err = accept(cmp.Or(answer, defaultAnswer))
		switch {
		case ctx.Err() != nil:
			return errCancelled
		case err == nil:
			return nil
		}
		p.printError(err)
	}
}

// discardPaste drops the remaining lines of a paste.
func (p *prompter) discardPaste(ctx context.Context) {
	for {
		_, err := p.readLine(ctx, time.After(pasteTimeout))
		if err != nil { // if it is no timeout, the next read returns it again
			return
		}
	}
}

// printQuestion prints the text that precedes a prompt, unless no prompt will follow.
func (p *prompter) printQuestion(question string) {
	if !p.useDefaults {
		p.printParagraph(question)
	}
}

// foldAnswer undoes the case, the full width and the punctuation of a short answer.
func foldAnswer(answer string) string {
	return strings.ToLower(strings.Trim(width.Fold.String(answer), ` .()"'`))
}

// choose returns the index of a choice, which is given by its number or by a unique part of its text.
func (p *prompter) choose(ctx context.Context, question string, defaultIndex int, choices ...string) (int, error) {
	if p.useDefaults {
		return defaultIndex, nil
	}
	p.printParagraph(question)
	for i, choice := range choices {
		text.WriteProse(p.out, fmt.Sprintf("  %d) ", i+1), text.Clean(choice))
	}
	var matches []int
	err := p.ask(ctx, "Type a number", strconv.Itoa(defaultIndex+1), func(answer string) error {
		matches = matchChoices(foldAnswer(answer), choices)
		if len(matches) != 1 {
			return fmt.Errorf("type a number from 1 to %d, and press Enter", len(choices))
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return matches[0], nil
}

func matchChoices(answer string, choices []string) (indexes []int) {
	const minWordLength = 4
	for i, choice := range choices {
		isWord := len(answer) >= minWordLength && strings.Contains(strings.ToLower(choice), answer)
		if isWord || answer == strconv.Itoa(i+1) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// The defaults of [prompter.confirm]. With answerRequired an empty line is rejected, and
// useDefaults yields no.
const (
	answerYes      = "yes"
	answerNo       = "no"
	answerRequired = ""
)

func (p *prompter) confirm(ctx context.Context, question, defaultAnswer string) (isYes bool, err error) {
	if p.useDefaults {
		return defaultAnswer == answerYes, nil
	}
	fmt.Fprintln(p.out)
	err = p.ask(ctx, question+" (yes or no)", defaultAnswer, func(answer string) error {
		answer = foldAnswer(answer)
		isYes = answer == "y" || answer == answerYes
		if !isYes && answer != "n" && answer != answerNo {
			return errors.New("type yes or no, and press Enter")
		}
		return nil
	})
	return isYes, err
}

// askConsent returns the value of flag if it is set, and otherwise requires an answer.
func (p *prompter) askConsent(ctx context.Context, flag *bool, question string) (bool, error) {
	if flag != nil {
		return *flag, nil
	}
	return p.confirm(ctx, question, answerRequired)
}
