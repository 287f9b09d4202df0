package lan

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/windows"
)

var getUDPTable = windows.NewLazySystemDLL("iphlpapi.dll").NewProc("GetUdpTable")

// readSocketState only reads tables. A trial bind could make the game's own fail.
func readSocketState(index int) (socketState, error) {
	bound, boundErr := udpSockets()
	sources, sourcesErr := sourceAddrs(index)
	return socketState{bound, sources}, errors.Join(boundErr, sourcesErr)
}

// udpSockets reads a MIB_UDPTABLE: a count, then rows of an address and a port
// in network order, each in four bytes.
func udpSockets() ([]netip.AddrPort, error) {
	const headerSize, rowSize = 4, 8
	for size := uint32(4096); ; {
		table := make([]byte, size)
		status, _, _ := getUDPTable.Call(uintptr(unsafe.Pointer(&table[0])), uintptr(unsafe.Pointer(&size)), 0)
		if err := windows.Errno(status); err == windows.ERROR_INSUFFICIENT_BUFFER {
			continue // size is now what it needs
		} else if err != 0 {
			return nil, os.NewSyscallError("GetUdpTable", err)
		}
		var bound []netip.AddrPort
		for row := range slices.Chunk(table[headerSize:][:rowSize*binary.LittleEndian.Uint32(table)], rowSize) {
			bound = append(bound, netip.AddrPortFrom(netip.AddrFrom4([4]byte(row)), binary.BigEndian.Uint16(row[4:])))
		}
		return bound, nil
	}
}

func sourceAddrs(index int) ([]netip.Addr, error) {
	var table *windows.MibUnicastIpAddressTable
	if err := windows.GetUnicastIpAddressTable(windows.AF_INET, &table); err != nil {
		return nil, os.NewSyscallError("GetUnicastIpAddressTable", err)
	}
	defer windows.FreeMibTable(unsafe.Pointer(table))
	var sources []netip.Addr
	for _, row := range unsafe.Slice(&table.Table[0], table.NumEntries) {
		if int(row.InterfaceIndex) == index && row.SkipAsSource == 0 {
			sources = append(sources, netip.AddrFrom4((*windows.RawSockaddrInet4)(unsafe.Pointer(&row.Address)).Addr))
		}
	}
	return sources, nil
}
