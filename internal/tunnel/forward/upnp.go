package forward

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/huin/goupnp/soap"
)

// maxTries limits the devices, the services and the ports that are tried for one forward.
const maxTries = 8

// A faultCode is the UPnP error with which a router rejects a request.
type faultCode int

const (
	codeInvalidAction  faultCode = 401
	codeNotImplemented faultCode = 602
	codeNoSuchEntry    faultCode = 714
	codeConflict       faultCode = 718
	codeStaticConflict faultCode = 729 // with a forward that UPnP does not manage
)

func (c faultCode) Error() string { return fmt.Sprintf("rejected with error %d", int(c)) }

func (c faultCode) isConflict() bool { return c == codeConflict || c == codeStaticConflict }

// parseFault returns the UPnP error code in err, and whether err is a router's rejection.
func parseFault(err error) (code faultCode, isFault bool) {
	fault, isFault := errors.AsType[*soap.SOAPFaultError](err)
	if !isFault {
		return 0, false
	}
	return faultCode(fault.Detail.UPnPError.Errorcode), true
}

// A upnpRouter is the client of an Internet Gateway Device.
type upnpRouter struct {
	connection // the selected service
	services   []connection
	local      netip.AddrPort
	// mappedPort is the outside port that the selected service last granted, or zero.
	mappedPort uint16
}

// openUPnP returns the first of the gateway's devices that has a WAN service.
func openUPnP(ctx context.Context, r route) (router, error) {
	var deviceErr error
	for location, err := range searchDevices(ctx, r) {
		if err != nil {
			return nil, cmp.Or(deviceErr, err)
		}
		var device router
		device, deviceErr = openDevice(ctx, r, location)
		if deviceErr == nil {
			return device, nil
		}
	}
	return nil, deviceErr
}

// queryExternalAddr returns the address of a WAN service, which is invalid if it reports none.
func queryExternalAddr(ctx context.Context, service connection) netip.Addr {
	response, _ := service.GetExternalIPAddressCtx(ctx) // a router without one fails, or responds with ""
	addr, _ := netip.ParseAddr(response)
	if !addr.Is4() {
		return netip.Addr{}
	}
	return addr
}

// findService returns a connected service with a public address, preferably the selected one.
// Without such a service, a private address is preferred to none until a port is mapped.
func (u *upnpRouter) findService(ctx context.Context) connection {
	fallback := u.connection
	if len(u.services) == 1 {
		return fallback
	}
	others := slices.DeleteFunc(slices.Clone(u.services), func(c connection) bool { return c == u.connection })
	for _, service := range slices.Insert(others, 0, u.connection) {
		status, _, _, _ := service.GetStatusInfoCtx(ctx)
		if status != "" && status != "Connected" { // it may still report its last address
			continue
		}
		addr := queryExternalAddr(ctx, service)
		if isPublic(addr) {
			return service
		}
		if addr.IsGlobalUnicast() && u.mappedPort == 0 {
			fallback = service
		}
	}
	return fallback
}

func (u *upnpRouter) request(ctx context.Context, port uint16, previous netip.AddrPort) (grant, error) {
	service := u.findService(ctx)
	if service != u.connection {
		u.release(ctx, port) // an offline service may reject this
		u.connection, u.mappedPort = service, 0
	}
	var code faultCode
	for range maxTries {
		isTaken, err := u.mapPort(ctx, port, previous)
		if err == nil {
			u.mappedPort = port
			return grant{netip.AddrPortFrom(queryExternalAddr(ctx, service), port), lease}, nil
		}
		var isFault bool
		code, isFault = parseFault(err)
		if !isFault { // a response is missing, and the mapping may exist
			return grant{outside: netip.AddrPortFrom(netip.Addr{}, port)}, err
		}
		if !isTaken {
			break
		}
		port = max(port+1, 1024) // zero would mean every port
	}
	return refused(queryExternalAddr(ctx, service), code)
}

// mapPort makes or renews the mapping of port, and replaces one that leads to previous.
// With an error, isTaken reports whether another host has the port.
func (u *upnpRouter) mapPort(ctx context.Context, port uint16, previous netip.AddrPort) (isTaken bool, err error) {
	addErr := u.addMapping(ctx, port)
	code, isFault := parseFault(addErr)
	if !isFault {
		return false, addErr
	}
	client, err := u.queryClient(ctx, port)
	switch {
	case err != nil && port == u.mappedPort: // the mapping is probably still the local one
		return false, addErr
	case !client.IsValid():
		return code.isConflict(), addErr
	case client != u.local && client != previous:
		return true, addErr
	}
	// Some routers reject the renewal of the client's own mapping.
	if err := u.deleteMapping(ctx, port); err != nil {
		return client != u.local, addErr
	}
	return false, u.addMapping(ctx, port)
}

// addMapping requests a timed lease, and a permanent one if that is rejected, as routers do with
// 725, 402, 501 and more. It awaits the response even if ctx ends, so that a deletion cannot overtake it.
func (u *upnpRouter) addMapping(ctx context.Context, port uint16) (err error) {
	for _, duration := range []time.Duration{lease, 0} {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		err = u.AddPortMappingCtx(context.WithoutCancel(ctx), "", port, "UDP", u.local.Port(),
			u.local.Addr().String(), true, "partylinkd", uint32(duration.Seconds()))
		if code, isFault := parseFault(err); !isFault || code.isConflict() {
			break
		}
	}
	return err
}

// queryClient returns the destination of port's mapping, which is invalid if there is none.
// For a router that lacks the query, it assumes that u.mappedPort still leads to u.local.
func (u *upnpRouter) queryClient(ctx context.Context, port uint16) (netip.AddrPort, error) {
	inside, client, _, _, _, err := u.GetSpecificPortMappingEntryCtx(ctx, "", port, "UDP")
	code, _ := parseFault(err)
	addr, addrErr := netip.ParseAddr(client)
	switch {
	case addrErr == nil: // err may concern an element that is not used
		return netip.AddrPortFrom(addr, inside), nil
	case code == codeNoSuchEntry:
		return netip.AddrPort{}, nil
	case port == u.mappedPort && (code == codeInvalidAction || code == codeNotImplemented):
		return u.local, nil
	}
	return netip.AddrPort{}, err
}

func (u *upnpRouter) deleteMapping(ctx context.Context, port uint16) error {
	if port == u.mappedPort {
		u.mappedPort = 0
	}
	return u.DeletePortMappingCtx(ctx, "", port, "UDP")
}

func (u *upnpRouter) release(ctx context.Context, port uint16) error {
	client, err := u.queryClient(ctx, port)
	if client != u.local {
		return err
	}
	return u.deleteMapping(ctx, port)
}
