package forward

import (
	"errors"
	"net/netip"

	"github.com/partylinkd/partylinkd/wire/diag"
)

// The outcomes of a request. Only the first two are minor.
const (
	Granted         diag.Kind = "forward_granted"
	NotNeeded       diag.Kind = "forward_not_needed" // this host has a public address
	NoRoute         diag.Kind = "forward_no_route"
	NoGateway       diag.Kind = "forward_no_gateway"
	NotGranted      diag.Kind = "forward_not_granted"
	Rejected        diag.Kind = "forward_rejected" // by UPnP, with the error code in the field "code"
	CarrierNAT      diag.Kind = "forward_carrier_nat"
	DoubleNAT       diag.Kind = "forward_double_nat"
	NoPublicAddress diag.Kind = "forward_no_public_address"
)

// InvalidListenAddress is the kind of error that [New] returns.
const InvalidListenAddress diag.Kind = "forward_invalid_listen_address"

// report logs the outcome of a request, unless its kind and address are those of the last.
func (f *Forwarder) report(granted grant, err error) {
	d := classifyOutcome(f.route.local, granted.outside, err)
	if err == nil {
		d.Fields["protocol"], d.Fields["router"] = f.protocol, f.route.gateway
	}
	f.diagnostics.Replace([]*diag.Diagnostic{d})
}

// classifyOutcome returns the diagnostic for a request to forward outside to local that returned err.
func classifyOutcome(local, outside netip.AddrPort, err error) *diag.Diagnostic {
	newOutcome := func(kind diag.Kind, address netip.AddrPort) *diag.Diagnostic {
		return &diag.Diagnostic{
			Kind: kind, Subject: address.String(), Minor: kind == Granted || kind == NotNeeded, Err: err,
			Fields: diag.Fields{"address": address.Addr(), "port": address.Port()},
		}
	}
	code, isRejected := err.(faultCode)
	switch addr := outside.Addr(); {
	case errors.Is(err, errNoRoute):
		return diag.Wrap(NoRoute, err, diag.Fields{})
	case err != nil && isPublic(local.Addr()):
		return newOutcome(NotNeeded, local)
	case err == errNoGateway && isCarriers(local.Addr()):
		return newOutcome(CarrierNAT, local)
	case err == errNoGateway:
		return newOutcome(NoGateway, local)
	case isRejected:
		outcome := newOutcome(Rejected, local)
		outcome.Fields["code"] = int(code)
		return outcome
	case err != nil && err != errNotPublic:
		return newOutcome(NotGranted, local)
	case isCarriers(addr):
		return newOutcome(CarrierNAT, outside)
	case addr.IsPrivate() && err == nil:
		return newOutcome(DoubleNAT, outside)
	case !isPublic(addr):
		return diag.Wrap(NoPublicAddress, err, diag.Fields{})
	}
	return newOutcome(Granted, outside)
}
