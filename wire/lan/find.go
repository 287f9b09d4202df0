package lan

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/partylinkd/partylinkd/wire/diag"
)

// An Attachment is an IPv4 address on one of this machine's interfaces.
type Attachment struct {
	Name   string       `json:"name"`
	Index  int          `json:"index"`
	Prefix netip.Prefix `json:"prefix,omitzero"`
	Up     bool         `json:"up"`
}

func (a Attachment) String() string {
	if !a.Prefix.IsValid() {
		return a.Name + " (no address)"
	}
	return fmt.Sprintf("%s (%v)", a.Name, a.Prefix)
}

// CanBroadcast reports whether the address has a subnet with a broadcast address,
// as that of a VPN often has not.
func (a Attachment) CanBroadcast() bool {
	return a.Prefix.IsValid() && a.Prefix.Bits() <= 30 && a.Prefix.Addr() != BroadcastAddr(a.Prefix)
}

// Attachments lists the machine's IPv4 addresses.
func Attachments() ([]Attachment, error) {
	all, err := listAdapters()
	return slices.DeleteFunc(all, func(a Attachment) bool { return !a.Prefix.IsValid() }), err
}

// listAdapters is [Attachments] with an entry for each interface that has no address.
func listAdapters() ([]Attachment, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("list interfaces: %w", err)
	}
	var all []Attachment
	for _, ifi := range interfaces {
		addrs, err := ifi.Addrs()
		if err != nil {
			continue // removed since the listing
		}
		const up = net.FlagUp | net.FlagRunning
		a := Attachment{Name: ifi.Name, Index: ifi.Index, Up: ifi.Flags&up == up}
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil && prefix.Addr().Is4() {
				a.Prefix = prefix
				all = append(all, a)
			}
		}
		if !a.Prefix.IsValid() {
			all = append(all, a)
		}
	}
	return all, nil
}

// Describe lists the machine's interfaces and addresses for an error message.
func Describe() string {
	all, err := listAdapters()
	if err != nil {
		return err.Error()
	}
	return attachmentList(all).String()
}

type attachmentList []Attachment

func (all attachmentList) String() string {
	names := make([]string, len(all))
	for i, a := range all {
		names[i] = a.String()
		if !a.Up {
			names[i] += " [down]"
		}
	}
	return cmp.Or(strings.Join(names, ", "), "no interface")
}

// A Spec names a LAN as a user does. It takes four forms:
//
//	eth1                  the interface; see [Keep] if it has several addresses
//	192.168.1.50/24       that address of this machine, in that subnet
//	192.168.1.0/24        this machine's address in that subnet
//	192.168.1.50/24%eth1  either of those, where two interfaces would match
type Spec struct {
	Interface string
	Prefix    netip.Prefix
}

// ParseSpec reads a [Spec]. The interface or address need not exist yet.
func ParseSpec(text string) (Spec, error) {
	text = strings.TrimSpace(text)
	cidr, name, _ := strings.Cut(text, "%")
	if text == "" {
		return Spec{}, errors.New("a LAN needs an interface or an address, such as eth1 or 192.168.172.50/24")
	}
	if addr, err := netip.ParseAddr(cidr); err == nil && addr.Is4() {
		return Spec{}, fmt.Errorf("%q lacks the subnet's length: write it like %v/24", text, addr)
	}
	if !strings.Contains(cidr, "/") && strings.Trim(cidr, "0123456789.") != "" {
		return Spec{Interface: text}, nil
	}
	prefix, err := netip.ParsePrefix(cidr)
	switch {
	case err != nil || !prefix.Addr().Is4():
		return Spec{}, fmt.Errorf("%q is not an IPv4 address with a length, such as 192.168.172.50/24", text)
	case prefix.Bits() < 8 || prefix.Bits() > 30:
		return Spec{}, fmt.Errorf("%q is no subnet to broadcast on: the length must be 8 to 30", text)
	case prefix.Addr() == BroadcastAddr(prefix):
		return Spec{}, fmt.Errorf("%q is the broadcast address: give this machine's own", text)
	}
	return Spec{Interface: name, Prefix: prefix}, nil
}

func (s Spec) String() string {
	switch {
	case !s.Prefix.IsValid():
		return s.Interface
	case s.Interface == "":
		return s.Prefix.String()
	}
	return s.Prefix.String() + "%" + s.Interface
}

// names reports whether s means a, whether or not a can be used.
func (s Spec) names(a Attachment) bool {
	own, wanted := a.Prefix.Addr(), s.Prefix.Addr()
	switch {
	case s.Interface != "" && !strings.EqualFold(s.Interface, a.Name):
		return false
	case !s.Prefix.IsValid():
		return true
	case s.Prefix == s.Prefix.Masked():
		return s.Prefix.Contains(own)
	}
	// Loopback answers for its whole subnet without listing each address.
	return own == wanted || own == netip.AddrFrom4([4]byte{127, 0, 0, 1}) && wanted.IsLoopback()
}

// apply returns a with the address and the length that s gives it.
func (s Spec) apply(a Attachment) Attachment {
	switch {
	case !s.Prefix.IsValid():
	case s.Prefix == s.Prefix.Masked():
		a.Prefix = netip.PrefixFrom(a.Prefix.Addr(), s.Prefix.Bits())
	default:
		a.Prefix = s.Prefix
	}
	return a
}

// candidates returns the attachments that s names and that can be used.
func (s Spec) candidates(all []Attachment) (usable []Attachment) {
	for _, a := range all {
		if !s.names(a) || !a.Up || !a.CanBroadcast() {
			continue
		}
		// The system delivers only the broadcasts of the interface's own netmask.
		if as := s.apply(a); a.Prefix.Addr().IsLoopback() || BroadcastAddr(as.Prefix) == BroadcastAddr(a.Prefix) {
			usable = append(usable, as)
		}
	}
	return usable
}

// find returns the first attachment that s names. A name alone does not get an
// address in 169.254.0.0/16, which a machine gives itself for want of a real one.
func (s Spec) find(all []Attachment) (Attachment, error) {
	usable := slices.DeleteFunc(s.candidates(all), func(a Attachment) bool {
		return !s.Prefix.IsValid() && a.Prefix.Addr().IsLinkLocalUnicast()
	})
	if len(usable) == 0 {
		return Attachment{}, s.diagnoseMissing(all)
	}
	for _, other := range usable {
		if other.Index != usable[0].Index {
			return other, diag.New(ErrAmbiguous, diag.Fields{
				"prefix": s.Prefix, "interface": usable[0].Name, "other_interface": other.Name,
			})
		}
	}
	return usable[0], nil
}

// diagnoseMissing returns why none of all is usable for s.
func (s Spec) diagnoseMissing(all []Attachment) error {
	index := slices.IndexFunc(all, func(a Attachment) bool { return s.names(a) && a.Up })
	if index < 0 {
		fields := diag.Fields{"lan": s.String(), "interfaces": attachmentList(all)}
		if s.Prefix.IsValid() && !slices.ContainsFunc(all, s.names) {
			return newNotUpError(ErrAddressNotFound, fields)
		}
		return newNotUpError(ErrInterfaceDown, fields)
	}
	a := all[index]
	if !a.Prefix.IsValid() {
		return newNotUpError(ErrNoIPv4Address, diag.Fields{"interface": a.Name})
	}
	fields := diag.Fields{"interface": a.Name, "prefix": a.Prefix}
	switch {
	case s.Prefix.IsValid():
		fields["lan"], fields["expected_prefix"] = s.String(), s.apply(a).Prefix
		return newNotUpError(ErrNetmaskMismatch, fields)
	case !a.CanBroadcast():
		return newNotUpError(ErrNoBroadcast, fields)
	}
	return newNotUpError(ErrLinkLocalOnly, fields)
}
