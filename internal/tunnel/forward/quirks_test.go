package forward

import (
	"context"
	"errors"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/upnptest"
	"github.com/partylinkd/partylinkd/wire/diag"
)

func newForwarderTo(t *testing.T, model *upnptest.Router) *Forwarder {
	server := httptest.NewServer(model)
	t.Cleanup(server.Close)
	return newForwarderAt(server.URL)
}

func newForwarderAt(location string) *Forwarder {
	f := test.Must(New(netip.MustParseAddrPort("0.0.0.0:50200"), zerolog.Nop()))
	f.findRoute = func() (route, error) { return loopback, nil }
	f.protocols = []protocol{{"UPnP", func(ctx context.Context, r route) (router, error) {
		return openDevice(ctx, r, test.Must(url.Parse(location)))
	}}}
	return f
}

func TestRenewalKeepsPortAndReleaseRemovesIt(t *testing.T) {
	for _, quirks := range []upnptest.Quirks{
		{}, {RenewalError: 718}, {RenewalError: 501}, {RenewalError: 718, LookupError: 401},
		{LeaseError: 402}, {LeaseError: 725}, {LeaseError: 501, RenewalError: 718},
		{ConflictError: 501}, {ConflictError: 729}, {IsVersion2: true},
	} {
		model := &upnptest.Router{Quirks: quirks}
		model.SetMapping(50200, "192.168.1.9")
		f := newForwarderTo(t, model)
		for range 3 {
			if addr, err := f.Request(t.Context()); err != nil || addr.String() != upnptest.ExternalAddr+":50201" {
				t.Errorf("%+v: got %v, %v", quirks, addr, err)
			}
		}
		f.Release(t.Context())
		if diff := cmp.Diff(map[uint16]string{50200: "192.168.1.9"}, model.Mappings()); diff != "" {
			t.Errorf("%+v: %s", quirks, diff)
		}
	}
}

func TestReleaseKeepsPortThatAnotherHostTook(t *testing.T) {
	model := new(upnptest.Router)
	f := newForwarderTo(t, model)
	test.Must(f.Request(t.Context()))
	model.SetMapping(50200, "192.168.1.9")
	f.Release(t.Context())
	if len(model.Mappings()) != 1 {
		t.Error("the other host's mapping was deleted")
	}
}

func TestFailedLookupDeletesNoMapping(t *testing.T) {
	model := &upnptest.Router{LookupError: 501}
	f := newForwarderTo(t, model)
	test.Must(f.Request(t.Context()))
	model.SetMapping(50200, "192.168.1.9")
	addr, err := f.Request(t.Context())
	f.Release(t.Context())
	if err != nil || addr.Port() != 50201 || model.Mappings()[50200] != "192.168.1.9" {
		t.Errorf("got %v, %v and the mappings %v", addr, err, model.Mappings())
	}
}

func TestReleaseRemovesMappingOfInterruptedRequest(t *testing.T) {
	model := &upnptest.Router{AddDelay: 300 * time.Millisecond}
	server := httptest.NewServer(model)
	f := newForwarderAt(server.URL)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for model.AddCount.Load() == 0 && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}()
	err := f.Run(ctx)
	server.Close() // waits for the pending request
	if err != nil || len(model.Mappings()) != 0 {
		t.Errorf("Run returned %v, and left %v", err, model.Mappings())
	}
}

func TestRejectionReportsErrorCode(t *testing.T) {
	for _, code := range []int{501, 606, 718, 724, 728} {
		_, err := newForwarderTo(t, &upnptest.Router{AddError: code}).Request(t.Context())
		d, _ := errors.AsType[*diag.Diagnostic](err)
		if d == nil || d.Kind != Rejected || d.Fields["code"] != code {
			t.Errorf("%d: got %v", code, err)
		}
	}
}

func TestMappingOfPreviousAddressIsReplaced(t *testing.T) {
	model := new(upnptest.Router)
	f := newForwarderTo(t, model)
	// The first address is no longer assigned to this host, so nothing can be sent from it.
	f.route = route{netip.MustParseAddrPort("192.0.2.20:50200"), loopback.gateway}
	f.router = &upnpRouter{connection: &modelService{queryErr: errors.New("bind failed")}, local: f.route.local}
	model.SetMapping(50200, "192.0.2.20")
	test.Must(f.Request(t.Context()))
	if diff := cmp.Diff(map[uint16]string{50200: "127.0.0.1"}, model.Mappings()); diff != "" {
		t.Error(diff)
	}
}

func FuzzParseSearchResponse(f *testing.F) {
	f.Add("HTTP/1.1 200 OK\r\nST: " + gatewayDevice + "2\r\nLOCATION: http://192.168.1.1:5000/root.xml\r\n\r\n")
	f.Fuzz(func(t *testing.T, datagram string) {
		if parseSearchResponse([]byte(datagram)) != nil && !strings.Contains(strings.ToLower(datagram), "location") {
			t.Errorf("%q has no location", datagram)
		}
	})
}
