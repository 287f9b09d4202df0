package daemon

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/partylinkd/partylinkd/internal/boot/standin"
	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/setting"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// StandInOptions configure the boot roles that a cab or a bridge supplies.
type StandInOptions struct {
	// Enabled is nil if no source sets --stand-in.
	Enabled  *bool
	Children []netip.Addr
	Retake   bool
	Settings setting.Settings
}

// resolve validates o for the LANs in specs.
func (o StandInOptions) resolve(specs ...lan.Spec) (standin.Options, error) {
	// --stand-in=false is accepted, since it may override a config file that has both.
	switch {
	case o.Enabled == nil && o.Retake:
		return standin.Options{}, config.NewError(
			"--retake has no effect without --stand-in: add that, or leave it out", "retake")
	case o.Enabled == nil && len(o.Children) > 0:
		return standin.Options{}, config.NewError(
			"--child has no effect without --stand-in: add that, or leave it out", "child")
	}
	children, err := resolveHostAddrs("child", o.Children, specs)
	if err != nil {
		return standin.Options{}, err
	}
	for _, spec := range specs {
		if local := spec.Prefix.Addr(); slices.Contains(children, local) {
			return standin.Options{}, config.NewError(
				fmt.Sprintf("--child %v is the address of --lan: give the cabinet's", local), "child", "lan")
		}
	}
	return standin.Options{
		StandIn: o.Enabled != nil && *o.Enabled, Children: children, Retake: o.Retake, Settings: o.Settings,
	}, nil
}
