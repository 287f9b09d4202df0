package lan

import (
	"net/netip"
	"slices"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// A chooser picks the address for a [Spec] as the machine's addresses come and
// go. Among an adapter's it picks the one at which cabs are heard, and stays there.
type chooser struct {
	spec    Spec
	current *Interface
	// cabSubnet is where cabs were last heard, if the spec leaves the subnet open.
	cabSubnet netip.Prefix
	// probes listen at the adapter's other addresses, until a cab is heard.
	probes map[Attachment]*probe
}

type probe struct {
	network *Interface
	conns   []PacketConn
}

// choose returns the same Interface for as long as the choice stands.
func (c *chooser) choose() (*Interface, error) {
	all, err := listAdapters()
	if err != nil {
		return nil, err
	}
	chosen, err := c.spec.find(all)
	candidates := c.spec.candidates(all)
	if c.current != nil && slices.Contains(candidates, c.current.attachment) {
		chosen, err = c.current.attachment, nil
	}
	if !c.spec.Prefix.IsValid() {
		chosen, err = c.followCabs(candidates, chosen, err)
	}
	if err != nil {
		return nil, err
	}
	if c.current == nil || c.current.attachment != chosen {
		c.current = newInterface(chosen)
	}
	return c.current, nil
}

// followCabs corrects a choice by where cabs have been heard.
func (c *chooser) followCabs(candidates []Attachment, chosen Attachment, err error) (Attachment, error) {
	if c.current != nil && c.current.heardCab.Load() && !c.cabSubnet.IsValid() {
		c.cabSubnet = c.current.Prefix().Masked()
	}
	withCabs := func(a Attachment) bool { return a.Prefix.Masked() == c.cabSubnet }
	for a, p := range c.probes {
		if p.network.heardCab.Load() && !slices.ContainsFunc(candidates, withCabs) {
			c.cabSubnet = a.Prefix.Masked()
		}
	}
	if i := slices.IndexFunc(candidates, withCabs); i >= 0 {
		if c.probeOnly(nil); err != nil || !withCabs(chosen) {
			chosen = candidates[i]
		}
		return chosen, nil
	}
	if err == nil && c.cabSubnet.IsValid() {
		err = newNotUpError(ErrCabSubnetLost, diag.Fields{"interface": chosen.Name, "subnet": c.cabSubnet})
	}
	c.probeOnly(slices.DeleteFunc(candidates, func(a Attachment) bool {
		return err == nil && a.Prefix.Masked() == chosen.Prefix.Masked()
	}))
	return chosen, err
}

// probeOnly listens at these addresses, and at no others.
func (c *chooser) probeOnly(wanted []Attachment) {
	for a, p := range c.probes {
		if !slices.Contains(wanted, a) {
			for _, conn := range p.conns {
				conn.Close()
			}
			delete(c.probes, a)
		}
	}
	for _, a := range wanted {
		if c.probes[a] != nil {
			continue
		}
		p := &probe{network: OpenPassive(a)}
		for _, port := range []uint16{wire.PartyPort, wire.SettingPort, wire.DeliveryPort} {
			if conn, err := p.network.ListenPacket(port); err == nil { // a port that is taken just tells nothing
				p.conns = append(p.conns, conn)
			}
		}
		c.probes[a] = p
	}
}
