package control

import (
	"fmt"
	"image/color"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/boombuler/barcode/qr"

	"github.com/partylinkd/partylinkd/wire/lan"
)

// FormatURL returns the address of the page at server, with t in its fragment. A browser
// sends a fragment neither in a request nor as the Referer.
func (t Token) FormatURL(server netip.AddrPort) string {
	return fmt.Sprintf("%v#token=%s", &url.URL{Scheme: "http", Host: server.String(), Path: "/"}, *t.text)
}

// ListAddresses returns the addresses of a page that listens on listen, in the order in
// which a phone is likely to reach them. A phone is seldom on one of cabLANs.
func ListAddresses(listen netip.AddrPort, attachments []lan.Attachment, cabLANs []lan.Spec) []netip.AddrPort {
	if !listen.Addr().IsUnspecified() {
		return []netip.AddrPort{listen}
	}
	var private, onCabLANs, others []netip.AddrPort
	for _, attachment := range attachments {
		addr := attachment.Prefix.Addr()
		isCabLAN := slices.ContainsFunc(cabLANs, func(spec lan.Spec) bool {
			return spec.Interface == attachment.Name || spec.Interface == "" && spec.Prefix.Contains(addr)
		})
		switch server := netip.AddrPortFrom(addr, listen.Port()); {
		case !attachment.Up, !addr.IsGlobalUnicast():
		case isCabLAN:
			onCabLANs = append(onCabLANs, server)
		case addr.IsPrivate():
			private = append(private, server)
		default:
			others = append(others, server)
		}
	}
	all := slices.Concat(private, onCabLANs, others)
	if len(all) == 0 {
		return []netip.AddrPort{netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), listen.Port())}
	}
	return all
}

// FormatBanner returns the terminal text that leads to the page at servers, which is not
// empty. It contains t. If supportsEscapes is set, it has a QR code of the first address.
func (t Token) FormatBanner(servers []netip.AddrPort, supportsEscapes bool) string {
	var banner strings.Builder
	first := servers[0]
	fmt.Fprintf(&banner, "\nChoose the opponent at this address. Whoever has it can do so too:\n\n  %s\n\n",
		t.FormatURL(first))
	switch {
	case first.Addr().IsLoopback():
		fmt.Fprintf(&banner, "Only this machine can open it. A phone needs --http 0.0.0.0:%d and a network "+
			"that both are on.\n\n", first.Port())
	case supportsEscapes:
		banner.WriteString(renderQRCode(t.FormatURL(first)) + "\n")
	}
	if len(servers) > 1 {
		banner.WriteString("From this machine's other networks:\n\n")
		for _, server := range servers[1:] {
			fmt.Fprintf(&banner, "  %s\n", t.FormatURL(server))
		}
		banner.WriteString("\n")
	}
	return banner.String()
}

const (
	// quietZone is the margin that the QR standard requires, in modules.
	quietZone = 4
	// The colours are explicit, because not every scanner reads an inverted code.
	blackOnWhite, resetColors = "\x1b[30;107m", "\x1b[0m"
)

// renderQRCode draws content with two rows of modules to a line.
func renderQRCode(content string) string {
	code, err := qr.Encode(content, qr.L, qr.Auto)
	if err != nil {
		return "" // maxTokenLength is far below a code's capacity
	}
	size := code.Bounds().Dx()
	isDark := func(x, y int) bool {
		return min(x, y) >= 0 && max(x, y) < size && color.GrayModel.Convert(code.At(x, y)) == color.Gray{}
	}
	halfBlocks := map[[2]bool]string{
		{false, false}: " ", {true, false}: "▀", {false, true}: "▄", {true, true}: "█",
	}
	var drawing strings.Builder
	for y := -quietZone; y < size+quietZone; y += 2 {
		drawing.WriteString("  " + blackOnWhite)
		for x := -quietZone; x < size+quietZone; x++ {
			drawing.WriteString(halfBlocks[[2]bool{isDark(x, y), isDark(x, y+1)}])
		}
		drawing.WriteString(resetColors + "\n")
	}
	return drawing.String()
}
