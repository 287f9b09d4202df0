package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/scan"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

const plainAnswer = "plain"

var (
	errCabsEncrypt  = errors.New("the cabinets encrypt, so plain would jam them: give their key file")
	errCabsArePlain = errors.New("the games do not encrypt, so a key would jam them: give --plain")
	errWrongKey     = errors.New("that key does not open what the cabinets send: it may be for another version")
)

func hasFraming(cabs []survey.Cab, framing survey.Framing) bool {
	return slices.ContainsFunc(cabs, func(cab survey.Cab) bool { return cab.Framing == framing })
}

// validateFraming compares framing with cabs, which were scanned with it.
func validateFraming(framing config.Framing, cabs []survey.Cab) error {
	switch {
	case len(cabs) == 0, framing.Plain && hasFraming(cabs, survey.Plain), hasFraming(cabs, survey.Encrypted):
		return nil
	case framing.Plain:
		return errCabsEncrypt
	case hasFraming(cabs, survey.OtherKey):
		return errWrongKey
	}
	return errCabsArePlain
}

// selectFraming sets s.Framing to one that the cabs of network do not contradict.
func (s *session) selectFraming(ctx context.Context, network scan.LAN) error {
	if s.Framing.IsSet() {
		err := validateFraming(s.Framing, network.Cabs)
		if err == nil || s.Yes {
			return config.Attribute(err, "key-file", "plain")
		}
		s.printError(err)
	}
	defaultPath := s.findDefaultKeyFile()
	isEncrypted := slices.ContainsFunc(network.Cabs, func(cab survey.Cab) bool { return cab.Framing != survey.Plain })
	switch {
	case len(network.Cabs) > 0 && !isEncrypted:
		s.printParagraph("The games do not encrypt, so no key is needed.")
		s.Framing, s.key = config.Framing{Plain: true}, nil
		return nil
	case s.Yes && defaultPath == "":
		return config.ErrNoFraming
	case s.Yes:
		s.printParagraph("Using the key file " + defaultPath + ".")
	case isEncrypted:
		s.printParagraph("The cabinet encrypts, so its key file is needed. partylinkd comes with no key; " +
			"docs/configuration.md describes the file, and docs/opaque.md how to link without it. " +
			"Type the file's path, or drag it into this window.")
	default:
		s.printParagraph("A stock cabinet encrypts: type the path of its key file, or drag the file into this " +
			"window. For a game that does not encrypt, type plain.")
	}
	return s.ask(ctx, "Key file", defaultPath, func(answer string) error {
		return s.acceptFraming(ctx, network, answer)
	})
}

// acceptFraming loads the key file that answer names, and verifies it with a second scan.
func (s *session) acceptFraming(ctx context.Context, network scan.LAN, answer string) error {
	if answer == "" {
		return errors.New("type the path of the key file, or press Ctrl-C to stop")
	}
	s.Framing = config.Framing{KeyFile: parsePath(answer)}
	if foldAnswer(answer) == plainAnswer {
		s.Framing = config.Framing{Plain: true}
	}
	if err := s.loadKey(ctx); err != nil {
		return err
	}
	if s.Framing.Plain || len(network.Cabs) == 0 {
		return validateFraming(s.Framing, network.Cabs)
	}
	framing, err := s.Framing.Load(ctx)
	if err != nil {
		return err
	}
	s.printLines(fmt.Sprintf("Checking the key for %v.", s.ScanDuration))
	result, err := s.runScan(ctx, lan.Spec{Interface: network.Interface.Name}, framing)
	if err != nil {
		return err
	}
	if hasFraming(result.Cabs, survey.Encrypted) {
		s.printLines("The key is right.")
	}
	return validateFraming(s.Framing, result.Cabs)
}

// findDefaultKeyFile returns the key of an earlier setup, or a key.toml in the working
// directory or beside the program, or "".
func (s *session) findDefaultKeyFile() string {
	executable, _ := os.Executable() // on an error, the working directory is tried twice
	candidates := []string{"key.toml", filepath.Join(filepath.Dir(executable), "key.toml")}
	if saved, exists := FindProfile(s.Output); exists {
		candidates = append(candidates, saved.buildPath(keySuffix))
	}
	index := slices.IndexFunc(candidates, isRegularFile)
	if index < 0 {
		return ""
	}
	return candidates[index]
}

func isRegularFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// parsePath undoes the quoting that a terminal adds to a dragged file, and expands "~/".
func parsePath(answer string) string {
	path := strings.Trim(answer, `"'`)
	if runtime.GOOS != "windows" && path == answer {
		path = strings.NewReplacer(`\ `, " ", `\(`, "(", `\)`, ")").Replace(path)
	}
	relative, isInHome := strings.CutPrefix(path, "~/")
	home, err := os.UserHomeDir()
	if isInHome && err == nil {
		return filepath.Join(home, relative)
	}
	return path
}
