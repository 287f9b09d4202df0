// Package setup takes a new user from a download to a running cab or bridge. It scans,
// asks what the scan cannot detect, and writes a config file. It also prints invites.
package setup

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/internal/invite"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// Options are the settings of the setup command. Each that is set replaces a question.
type Options struct {
	LAN          lan.Spec
	ScanDuration time.Duration
	// ConfigureNetwork is consent to run the commands that the scan derives.
	ConfigureNetwork *bool
	Framing          config.Framing
	Children         []netip.Addr

	Practice   bool
	SiteName   string
	InviteFile string
	MakeInvite bool
	// Via, PublicAddresses and ForwardPort are the ways to reach a new group. They imply MakeInvite.
	Via, PublicAddresses []string
	ForwardPort          *bool

	// Output is the path of the config file. The default depends on the command that it is for.
	Output    string
	Overwrite bool
	// Yes takes the default of each question, and does not start the program.
	Yes bool
	// Program is the path to use in printed commands.
	Program string
	// Start runs the program with args.
	Start func(ctx context.Context, args []string) error
}

func (o Options) makesInvite() bool {
	return o.MakeInvite || len(o.Via)+len(o.PublicAddresses) > 0 || o.ForwardPort != nil && *o.ForwardPort
}

func (o Options) needsBridge() bool { return o.makesInvite() || o.InviteFile != "" || o.SiteName != "" }

// validate checks the flags first, so that no error follows a dialogue.
func (o Options) validate() error {
	switch {
	case o.Practice && o.needsBridge():
		return config.NewError("--practice links to no other site: leave out either it or the flags about "+
			"invites and sites", "practice")
	case o.InviteFile != "" && o.makesInvite():
		return config.NewError("--invite-file joins a group, and --make-invite, --via, --forward-port and "+
			"--public-address start one: give only one kind", "invite-file")
	case len(o.Via) > tunnel.MaxHubs:
		return config.NewError(fmt.Sprintf("give at most %d --via, not %d", tunnel.MaxHubs, len(o.Via)), "via")
	}
	if err := validateSiteName(o.SiteName); err != nil {
		return config.WrapError(err, "site-name")
	}
	info, err := os.Stat(o.Output)
	if err == nil && !info.Mode().IsRegular() {
		return config.NewError(fmt.Sprintf("--output %q is not a regular file: name the config file itself", o.Output),
			"output")
	}
	return nil
}

// A session holds the state of one run of the dialogue.
type session struct {
	Options
	*prompter
	// key is the content of the key file, or nil for plain framing.
	key []byte
	// group is the invite of InviteFile, or the one that was pasted or made.
	group invite.Invite
	// isInviter is true if this site made the invite.
	isInviter  bool
	inviteText string

	target   Profile
	settings settings
}

// Run runs the dialogue, writes the config, and calls options.Start if the user agrees.
func Run(ctx context.Context, out *console.Console, options Options) error {
	s := &session{Options: options, prompter: newPrompter(out.Stdin, out.Stdout, options.Yes)}
	shouldStart, err := s.run(ctx)
	if err != nil || !shouldStart {
		return err
	}
	s.printParagraph("Starting. Press Ctrl-C to stop.")
	return options.Start(ctx, s.target.Args())
}

func (s *session) run(ctx context.Context) (shouldStart bool, err error) {
	if err := s.validate(); err != nil {
		return false, err
	}
	if err := s.loadInputFiles(ctx); err != nil {
		return false, err
	}
	shouldStart, err = s.offerSavedProfile(ctx)
	if err != nil || shouldStart {
		return shouldStart, err
	}
	for _, step := range []func(context.Context) error{s.configureLAN, s.selectTarget, s.configureLink, s.writeFiles} {
		if err := step(ctx); err != nil {
			return false, err
		}
	}
	s.printSummary()
	shouldStart, err = s.confirm(ctx, "Start it now?", answerYes)
	if err != nil || !shouldStart || s.Yes { // the config is saved, so the end of input is no failure
		s.printServiceSteps()
		return false, nil
	}
	return true, nil
}

// offerSavedProfile asks whether to start an existing config, unless flags describe a new one.
func (s *session) offerSavedProfile(ctx context.Context) (shouldStart bool, err error) {
	saved, exists := FindProfile(s.Output)
	if !exists || s.Yes || s.Overwrite || s.Practice || s.needsBridge() || s.Framing.IsSet() {
		return false, nil
	}
	index, err := s.choose(ctx, fmt.Sprintf("There is a saved setup in %s.", saved.Path), 0, "Start it", "Set up again")
	s.target = saved
	return err == nil && index == 0, err
}

// selectTarget determines the command and the config's path, and asks before anything is replaced.
func (s *session) selectTarget(ctx context.Context) (err error) {
	command := cabCommand
	if s.needsBridge() {
		command = bridgeCommand
	} else if !s.Practice {
		index, err := s.choose(ctx, "What do you want to do?", 0,
			"Practice with a virtual partner", "Play with friends at other sites")
		if err != nil {
			return err
		}
		command = []string{cabCommand, bridgeCommand}[index]
	}
	s.target, err = newProfile(command, s.Output)
	if err != nil {
		return err
	}
	existing := s.listReplacedFiles()
	if len(existing) == 0 || s.Overwrite {
		return nil
	}
	s.printParagraph("These files exist already:")
	s.printLines(existing...)
	isApproved, err := s.confirm(ctx, "Replace them?", answerNo)
	if err == nil && !isApproved {
		return config.NewError("nothing was written. Give --overwrite to replace "+existing[0]+
			", or --output to write another file", "output")
	}
	return err
}

func validateSiteName(name string) error {
	if tunnel.CleanName(name) != name {
		return fmt.Errorf("a name has at most %d bytes of visible text", tunnel.MaxName)
	}
	return nil
}
