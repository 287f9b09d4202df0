package hub

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire/diag"
)

const (
	// BadNetwork is the error of [ParseNetwork], with the start of its "text".
	BadNetwork diag.Kind = "bad_network"
	// BadBanLine wraps that for a ban file, with its "path" and "line" number.
	BadBanLine diag.Kind = "bad_ban_line"
)

// A BanFile is a list of addresses and networks, one to a line, that a hub keeps
// out. The hub reads it again when it changes.
type BanFile struct {
	path string
	seen []byte // the text last read, good or bad
	list atomic.Pointer[banList]
}

// OpenBanFile reads the list for the first time.
func OpenBanFile(path string) (*BanFile, error) {
	f := &BanFile{path: path}
	_, err := f.reload()
	return f, err
}

// Has reports whether an address is banned. A nil list bans none.
func (f *BanFile) Has(addr netip.Addr) bool {
	if f == nil {
		return false
	}
	list := f.list.Load()
	return slices.ContainsFunc(list.lengths, func(bits int) bool {
		network, err := addr.Unmap().Prefix(bits)
		return err == nil && list.networks[network]
	})
}

// listNetworks returns the bans in force, in the file's order. The caller must not modify them.
func (f *BanFile) listNetworks() []netip.Prefix {
	if f == nil {
		return nil
	}
	return f.list.Load().ordered
}

// reload reports whether there is a new list. After an error the old one stays.
// It compares the text, since a file's time and size can miss a change.
func (f *BanFile) reload() (changed bool, err error) {
	content, err := text.ReadFile(f.path)
	if err != nil {
		f.seen = nil
		return false, err
	}
	if f.seen != nil && bytes.Equal(content, f.seen) {
		return false, nil
	}
	f.seen = content
	list, err := parseBans(f.path, string(content))
	if err != nil {
		return false, err
	}
	f.list.Store(list)
	return true, nil
}

// A banList finds an address with one look-up for each length of prefix in use.
type banList struct {
	networks map[netip.Prefix]bool
	ordered  []netip.Prefix
	lengths  []int
}

func parseBans(path, content string) (*banList, error) {
	list := &banList{networks: make(map[netip.Prefix]bool)}
	content = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content)
	for i, line := range strings.Split(content, "\n") {
		if comment := strings.IndexAny(line, "#;"); comment >= 0 {
			line = line[:comment]
		}
		if strings.TrimSpace(line) == "" {
			continue
		}
		network, err := ParseNetwork(line)
		if err != nil {
			return nil, diag.Wrap(BadBanLine, err, diag.Fields{"path": path, "line": i + 1})
		}
		if !list.networks[network] {
			list.ordered = append(list.ordered, network)
		}
		list.networks[network] = true
		if !slices.Contains(list.lengths, network.Bits()) {
			list.lengths = append(list.lengths, network.Bits())
		}
	}
	return list, nil
}

// ParseNetwork reads an address, or a network in CIDR form.
func ParseNetwork(s string) (netip.Prefix, error) {
	s = strings.TrimSpace(s)
	network, err := netip.ParsePrefix(s)
	if addr := parseHop(s); addr.IsValid() {
		network, err = addr.Prefix(addr.BitLen())
	}
	if err != nil {
		return netip.Prefix{}, diag.New(BadNetwork, diag.Fields{"text": fmt.Sprintf("%.60s", s)})
	}
	network = network.Masked()
	if network.Addr().Is4In6() {
		network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-96)
	}
	return network, nil
}

// applyBans reads the ban file again, and drops the clients that it now names.
func (h *Hub) applyBans() {
	bans := h.config.Bans
	changed, err := bans.reload()
	h.lock()
	defer h.unlock()
	if changed || errors.Is(err, BadBanLine) { // each new text of the file is logged once
		h.diagnostics.Clear(BanFileUnusable, "")
	}
	if err != nil {
		h.diagnostics.Raise(diag.Wrap(BanFileUnusable, err, nil))
	}
	if !changed {
		return
	}
	h.config.Log.Info().Int("entries", len(bans.listNetworks())).Msg("read the ban file")
	for c := range h.conns {
		if !c.viaProxy && bans.Has(c.peer) {
			h.evict(c, wlproto.ErrBanned)
		}
	}
}
