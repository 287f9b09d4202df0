package forward

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/huin/goupnp"
	igd "github.com/huin/goupnp/dcps/internetgateway2"
	"github.com/huin/goupnp/soap"
	"golang.org/x/text/encoding/charmap"
)

// maxAnswer is dozens of times the size of a router's description.
const maxAnswer = 256 << 10

// A connection is what the three kinds of WAN service have in common.
type connection interface {
	GetStatusInfoCtx(context.Context) (status, lastError string, uptime uint32, err error)
	GetExternalIPAddressCtx(context.Context) (string, error)
	AddPortMappingCtx(ctx context.Context, remote string, outside uint16, protocol string, inside uint16, client string,
		enabled bool, description string, seconds uint32) error
	DeletePortMappingCtx(ctx context.Context, remote string, outside uint16, protocol string) error
	GetSpecificPortMappingEntryCtx(ctx context.Context, remote string, outside uint16, protocol string) (
		inside uint16, client string, enabled bool, description string, seconds uint32, err error)
}

// openDevice returns a router for the WAN services in the description at location.
func openDevice(ctx context.Context, r route, location *url.URL) (router, error) {
	client := gatewayClient(r)
	root, err := describe(ctx, client, location)
	if err != nil {
		return nil, fmt.Errorf("read its description: %w", err)
	}
	var services []connection
	root.Device.VisitServices(func(service *goupnp.Service) {
		if c := connect(service, client); c != nil && len(services) < maxTries {
			services = append(services, c)
		}
	})
	if len(services) == 0 {
		return nil, errors.New("it has no service for forwarding ports")
	}
	return &upnpRouter{connection: services[0], services: services, local: r.local}, nil
}

func describe(ctx context.Context, client *http.Client, location *url.URL) (*goupnp.RootDevice, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	root := new(goupnp.RootDevice)
	decoder := xml.NewDecoder(response.Body)
	// Latin-1 accepts the bytes of any declared encoding, and the elements that are used are ASCII.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) {
		return charmap.ISO8859_1.NewDecoder().Reader(input), nil
	}
	if err := decoder.Decode(root); err != nil {
		return nil, err
	}
	base, err := location.Parse(root.URLBaseStr)
	if err != nil {
		return nil, err
	}
	root.SetURLBase(base)
	return root, nil
}

func connect(service *goupnp.Service, client *http.Client) connection {
	c := goupnp.ServiceClient{SOAPClient: &soap.SOAPClient{EndpointURL: service.ControlURL.URL, HTTPClient: *client}}
	switch service.ServiceType {
	case igd.URN_WANIPConnection_2:
		return &igd.WANIPConnection2{ServiceClient: c}
	case igd.URN_WANIPConnection_1:
		return &igd.WANIPConnection1{ServiceClient: c}
	case igd.URN_WANPPPConnection_1:
		return &igd.WANPPPConnection1{ServiceClient: c}
	}
	return nil
}

// gatewayClient returns an HTTP client that reaches the gateway alone, wherever
// an answer points it, and that uses no proxy.
func gatewayClient(r route) *http.Client {
	dialer := net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(netip.AddrPortFrom(r.local.Addr(), 0))}
	return &http.Client{Timeout: upnpTimeout, Transport: boundedTransport{&http.Transport{
		DisableKeepAlives: true, MaxResponseHeaderBytes: maxAnswer,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if host, _, _ := net.SplitHostPort(address); host != r.gateway.String() {
				return nil, errors.New("that is not the router's address")
			}
			return dialer.DialContext(ctx, network, address)
		},
	}}}
}

// A boundedTransport cuts every answer off at maxAnswer.
type boundedTransport struct{ http.RoundTripper }

func (t boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	}
	return response, err
}
