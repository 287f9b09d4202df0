package forward

import (
	"context"
	"net/netip"
	"testing"
)

// A modelService is a WAN service with at most one mapping, which leads to loopback.
type modelService struct {
	status, addr string
	isMapped     bool
	queryErr     error
}

func (s *modelService) GetStatusInfoCtx(context.Context) (string, string, uint32, error) {
	return s.status, "", 0, nil
}

func (s *modelService) GetExternalIPAddressCtx(context.Context) (string, error) { return s.addr, nil }

func (s *modelService) AddPortMappingCtx(
	context.Context, string, uint16, string, uint16, string, bool, string, uint32,
) error {
	s.isMapped = true
	return nil
}

func (s *modelService) DeletePortMappingCtx(context.Context, string, uint16, string) error {
	s.isMapped = false
	return nil
}

func (s *modelService) GetSpecificPortMappingEntryCtx(context.Context, string, uint16, string) (
	uint16, string, bool, string, uint32, error,
) {
	if !s.isMapped {
		return 0, "", false, "", 0, s.queryErr
	}
	return loopback.local.Port(), loopback.local.Addr().String(), true, "", 0, nil
}

func TestMappingMovesToConnectedPublicService(t *testing.T) {
	for _, first := range []*modelService{
		{status: "Disconnected"}, {status: "Disconnected", addr: "198.51.100.3"},
		{status: "Connected", addr: "10.9.8.7"},
	} {
		second := &modelService{status: "Connecting"}
		u := &upnpRouter{connection: first, services: []connection{first, second}, local: loopback.local}
		if _, err := u.request(t.Context(), 50200, netip.AddrPort{}); err != nil {
			t.Fatal(err)
		}
		second.status, second.addr = "Connected", "203.0.113.7"
		granted, err := u.request(t.Context(), 50200, netip.AddrPort{})
		if err != nil || granted.outside.String() != "203.0.113.7:50200" || first.isMapped || !second.isMapped {
			t.Errorf("got %v, %v with the services %+v and %+v", granted.outside, err, first, second)
		}
	}
}

func TestDescriptionInLatin1IsRead(t *testing.T) {
	const prolog = `<?xml version="1.0" encoding="ISO-8859-1"?>` + "<!-- \xe9 -->"
	granted, err := ask(t, 50200, prolog+description(""), func(string) string { return envelope("<r/>") })
	if err != nil || granted.outside.Port() != 50200 {
		t.Errorf("got %v, %v", granted.outside, err)
	}
}
