package forward

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
)

var loopback = route{netip.MustParseAddrPort("127.0.0.1:50200"), netip.MustParseAddr("127.0.0.1")}

// description has a service that is offline before the one at /online.
func description(base string) string {
	const service = `<service><serviceType>urn:schemas-upnp-org:service:%s:1</serviceType>` +
		`<controlURL>%s</controlURL></service>`
	return `<root><URLBase>` + base + `</URLBase><device><serviceList>` +
		fmt.Sprintf(service, "WANIPConnection", "/offline") + fmt.Sprintf(service, "WANPPPConnection", "/online") +
		`</serviceList></device></root>`
}

func envelope(body string) string {
	return `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>` + body + `</s:Body></s:Envelope>`
}

func refusal(code faultCode) string {
	return envelope(fmt.Sprintf(`<s:Fault><detail><UPnPError><errorCode>%d</errorCode></UPnPError></detail></s:Fault>`,
		int(code)))
}

// ask requests a port of a device on loopback that answers as it is told.
func ask(t *testing.T, port uint16, described string, add func(request string) string) (grant, error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch request, _ := io.ReadAll(r.Body); {
		case r.Method == http.MethodGet:
			io.WriteString(w, described)
		case r.URL.Path != "/online":
			io.WriteString(w, refusal(501))
		case strings.Contains(string(request), "GetExternalIPAddress"):
			io.WriteString(w, envelope("<r><NewExternalIPAddress>203.0.113.7</NewExternalIPAddress></r>"))
		case strings.Contains(string(request), "GetStatusInfo"):
			io.WriteString(w, refusal(codeInvalidAction))
		case strings.Contains(string(request), "GetSpecificPortMappingEntry"):
			io.WriteString(w, refusal(codeNoSuchEntry))
		default:
			io.WriteString(w, add(string(request)))
		}
	}))
	defer server.Close()
	location, _ := url.Parse(server.URL)
	r, err := openDevice(t.Context(), loopback, location)
	if err != nil {
		return grant{}, err
	}
	return r.request(t.Context(), port, netip.AddrPort{})
}

func TestOldRouterWithThePortTaken(t *testing.T) {
	for port, want := range map[uint16]string{50200: "203.0.113.7:50201", 65535: "203.0.113.7:1024"} {
		got, err := ask(t, port, description(""), func(request string) string {
			switch {
			case !strings.Contains(request, "<NewLeaseDuration>0<"):
				return refusal(725)
			case strings.Contains(request, fmt.Sprintf("<NewExternalPort>%d<", port)):
				return refusal(codeConflict)
			}
			return envelope("<r/>")
		})
		if err != nil || got.outside.String() != want {
			t.Errorf("got %v, %v; want %v", got.outside, err, want)
		}
	}
}

func TestRefusalsAreBounded(t *testing.T) {
	var requests atomic.Int32
	_, err := ask(t, 50200, description(""), func(string) string {
		requests.Add(1)
		return refusal(codeConflict)
	})
	if err == nil || !strings.Contains(err.Error(), "718") || requests.Load() != maxTries {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}

func TestEndlessDescriptionIsCutOff(t *testing.T) {
	_, err := ask(t, 50200, "<root>"+strings.Repeat(" ", maxAnswer), nil)
	if err == nil || !strings.Contains(err.Error(), "too large") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheGatewayIsReached(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a host that is not the gateway got a request")
	}))
	defer other.Close()
	// The same machine under another name stands in for a second host.
	_, err := ask(t, 50200, description(strings.Replace(other.URL, "127.0.0.1", "localhost", 1)), nil)
	if err == nil || !strings.Contains(err.Error(), "not the router's address") {
		t.Errorf("got %v", err)
	}
}

func FuzzRouterAnswer(f *testing.F) {
	f.Add(envelope("<r/>"))
	f.Add(refusal(codeConflict))
	f.Fuzz(func(t *testing.T, answer string) {
		got, err := ask(t, 50200, description(""), func(string) string { return answer })
		if err == nil && got.outside.Port() != 50200 {
			t.Errorf("one answer both refused port 50200 and granted %v", got.outside)
		}
	})
}
