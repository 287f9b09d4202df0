package setup

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/invite"
	"github.com/partylinkd/partylinkd/internal/statefile"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/tunnel"
)

const sampleInvitePath = "../../testdata/format1/friends.invite"

func newTestPrompter(input string) *prompter {
	return newPrompter(strings.NewReader(input), io.Discard, false)
}

func TestChooseRepeatsUntilAnswerIsUnambiguous(t *testing.T) {
	for input, expected := range map[string]int{
		"\n": 1, "1\r\n": 0, "\uFEFF 3) \n": 2, "３\n": 2, "0\n4\nplay\nFriends\n": 0, "y\n3": 2,
	} {
		index, err := newTestPrompter(input).choose(t.Context(), "", 1, "Play with friends", "Play alone", "Quit")
		if err != nil || index != expected {
			t.Errorf("%q: index %d, error %v; expected %d", input, index, err, expected)
		}
	}
}

func TestConsentRequiresExplicitYes(t *testing.T) {
	for input, expected := range map[string]bool{"\nyse\nNo\n": false, "\nY\n": true, "\n\n": false} {
		isApproved, err := newTestPrompter(input).askConsent(t.Context(), nil, "")
		if isApproved != expected || err != nil && !errors.Is(err, errEndOfInput) {
			t.Errorf("%q: %v, error %v", input, isApproved, err)
		}
	}
}

func TestReadInviteJoinsPastes(t *testing.T) {
	line := strings.TrimSpace(string(test.Must(os.ReadFile(sampleInvitePath))))
	expected := test.Must(invite.Parse(line))
	for name, pastes := range map[string][]string{
		"wrapped":              {"hello\n" + line[:8] + "\n\n" + line[8:70] + "\n" + line[70:] + "\n"},
		"last line late":       {line[:70] + "\n" + line[70:], "\n"},
		"truncated, then all":  {line[:70] + "\n", line + "\n"},
		"truncated, then wrap": {line[:70] + "\n", line[:20] + "\n" + line[20:] + "\n"},
		"damaged, then all":    {line[:50] + "00" + line[52:] + "\n", "\n", line + "\n"},
		"path":                 {`"` + sampleInvitePath + `"` + "\n"},
	} {
		synctest.Test(t, func(t *testing.T) {
			reader, writer := io.Pipe()
			go func() {
				defer writer.Close()
				for _, paste := range pastes {
					time.Sleep(time.Second)
					io.WriteString(writer, paste)
				}
			}()
			s := &session{prompter: newPrompter(reader, io.Discard, false)}
			err := s.readInvite(t.Context())
			if err != nil || !slices.Equal(s.group.Peers, expected.Peers) {
				t.Errorf("%s: %v, error %v", name, s.group, err)
			}
		})
	}
}

func TestAskDiscardsCredentialPastedAtOtherQuestion(t *testing.T) {
	line := string(test.Must(os.ReadFile(sampleInvitePath)))
	token := string(test.Must(os.ReadFile("../../testdata/format1/control.token")))
	for _, paste := range []string{line[:20] + "\n" + line[20:], tunnel.NewSecret().Reveal(), token} {
		err := newTestPrompter(paste).ask(t.Context(), "Hub", "", func(answer string) error {
			t.Errorf("the answer is %q", answer)
			return nil
		})
		if !errors.Is(err, errEndOfInput) {
			t.Errorf("error %v", err)
		}
	}
}

func TestParsePathUndoesTerminalQuoting(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a backslash is no escape on Windows")
	}
	t.Setenv("HOME", "/home/owner")
	for _, answer := range []string{`'/home/owner/my key'`, `"/home/owner/my key"`, `/home/owner/my\ key`, `~/my key`} {
		if actual := parsePath(answer); actual != "/home/owner/my key" {
			t.Errorf("%s: %q", answer, actual)
		}
	}
}

func TestFindProfileReturnsLatestDefault(t *testing.T) {
	for _, variable := range []string{"XDG_CONFIG_HOME", "HOME", "AppData"} {
		t.Setenv(variable, t.TempDir())
	}
	if found, exists := FindProfile(""); exists {
		t.Errorf("found %v in an empty directory", found)
	}
	for i, command := range []string{bridgeCommand, cabCommand, bridgeCommand} {
		expected := test.Must(newProfile(command, ""))
		statefile.Write(expected.Path, nil)
		os.Chtimes(expected.Path, time.Time{}, time.Now().Add(time.Duration(i)*time.Minute))
		if found, _ := FindProfile(""); found != expected {
			t.Errorf("found %v, expected %v", found, expected)
		}
	}
}

func TestFindProfileDetectsCommandOfNamedFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "site.toml")
	for content, expected := range map[string]string{"Role = 'join'": cabCommand, "via = 'hub'": bridgeCommand} {
		statefile.Write(path, []byte(content))
		if found, _ := FindProfile(path); found.Command != expected {
			t.Errorf("%s: %v", content, found)
		}
	}
}

func TestUnitEscapesConfigPath(t *testing.T) {
	unit := string(test.Must(formatUnit(Profile{cabCommand, `/home/a b/100%/$x/"cab".toml`})))
	if expected := ` "cab" "--config" "/home/a b/100%%/$$x/\"cab\".toml"` + "\n"; !strings.Contains(unit, expected) {
		t.Errorf("the unit lacks %q:\n%s", expected, unit)
	}
}
