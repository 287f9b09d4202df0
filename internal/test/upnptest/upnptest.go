// Package upnptest is a model of a home router's UPnP service, with the quirks that
// owners report. It forwards no packets.
package upnptest

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"maps"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// ExternalAddr is the public address that a [Router] reports.
const ExternalAddr = "203.0.113.7"

// Quirks are deviations from the specification.
type Quirks struct {
	RenewalError  int           // the error for a mapping that the client already has, if not zero
	ConflictError int           // the error for another client's mapping, in place of 718
	AddError      int           // the error for every mapping, if not zero
	LeaseError    int           // the error for a timed lease, if not zero
	LookupError   int           // the error for GetSpecificPortMappingEntry, if not zero
	SearchDelay   time.Duration // before each response to a search
	AddDelay      time.Duration // before a mapping is added
	IsVersion2    bool          // it responds as IGD 2 to any search
	IsRootOnly    bool          // it responds only to a search for root devices, after another device of the gateway
}

// A Router is an [http.Handler] for a description and its control URL.
type Router struct {
	Quirks
	// AddCount is how many AddPortMapping requests have arrived.
	AddCount atomic.Int32

	mu      sync.Mutex
	clients map[uint16]string // by external port
}

// Mappings returns the client of each external port.
func (r *Router) Mappings() map[uint16]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.clients)
}

// SetMapping gives an external port to client, as another host's request does.
func (r *Router) SetMapping(port uint16, client string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.clients = map[uint16]string{port: client}
}

func (r *Router) version() int {
	if r.IsVersion2 {
		return 2
	}
	return 1
}

// ServeSearches responds with location to each search on socket, until that is closed.
func (r *Router) ServeSearches(socket net.PacketConn, location string) {
	const response = "HTTP/1.1 200 OK\r\nST: %s\r\nLOCATION: %s\r\n\r\n"
	const rootDevice, gatewayDevice = "upnp:rootdevice", "urn:schemas-upnp-org:device:InternetGatewayDevice:"
	buffer := make([]byte, 2048)
	for {
		n, from, err := socket.ReadFrom(buffer)
		if err != nil {
			return
		}
		respond := func(target, location string) {
			socket.WriteTo(fmt.Appendf(nil, response, target, location), from)
		}
		switch {
		case r.IsRootOnly && bytes.Contains(buffer[:n], []byte(rootDevice)):
			respond(rootDevice, location+"?other")
			respond(rootDevice, location)
		case !r.IsRootOnly && bytes.Contains(buffer[:n], []byte(gatewayDevice+"1")):
			time.AfterFunc(r.SearchDelay, func() { respond(fmt.Sprint(gatewayDevice, r.version()), location) })
		}
	}
}

type action struct {
	XMLName  xml.Name
	Port     uint16 `xml:"NewExternalPort"`
	Client   string `xml:"NewInternalClient"`
	Lifetime int    `xml:"NewLeaseDuration"`
}

func (r *Router) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.URL.RawQuery == "other" {
		fmt.Fprint(w, "<root><device/></root>")
		return
	}
	if request.Method == http.MethodGet {
		fmt.Fprintf(w, `<root><device><serviceList><service><serviceType>urn:schemas-upnp-org:service:WANIPConnection:%d`+
			`</serviceType><controlURL>/control</controlURL></service></serviceList></device></root>`, r.version())
		return
	}
	var envelope struct {
		Body struct {
			Action action `xml:",any"`
		}
	}
	if err := xml.NewDecoder(request.Body).Decode(&envelope); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if envelope.Body.Action.XMLName.Local == "AddPortMapping" {
		r.AddCount.Add(1)
		time.Sleep(r.AddDelay)
	}
	result, code := r.perform(envelope.Body.Action)
	body := "<r>" + result + "</r>"
	if code != 0 {
		w.WriteHeader(http.StatusInternalServerError)
		body = fmt.Sprintf("<s:Fault><detail><UPnPError><errorCode>%d</errorCode></UPnPError></detail></s:Fault>", code)
	}
	fmt.Fprintf(w, `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>%s</s:Body></s:Envelope>`, body)
}

// perform returns the elements of the response to a, or an error code.
func (r *Router) perform(a action) (result string, code int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	client, exists := r.clients[a.Port]
	switch name := a.XMLName.Local; {
	case name == "GetExternalIPAddress":
		return "<NewExternalIPAddress>" + ExternalAddr + "</NewExternalIPAddress>", 0
	case name == "AddPortMapping" && a.Lifetime != 0 && r.LeaseError != 0:
		return "", r.LeaseError
	case name == "AddPortMapping" && r.AddError != 0:
		return "", r.AddError
	case name == "AddPortMapping" && exists && client != a.Client:
		return "", cmp.Or(r.ConflictError, 718)
	case name == "AddPortMapping" && exists && r.RenewalError != 0:
		return "", r.RenewalError
	case name == "AddPortMapping":
		if r.clients == nil {
			r.clients = make(map[uint16]string)
		}
		r.clients[a.Port] = a.Client
		return "", 0
	case name == "GetSpecificPortMappingEntry" && r.LookupError != 0:
		return "", r.LookupError
	case !exists:
		return "", 714
	case name == "DeletePortMapping":
		delete(r.clients, a.Port)
		return "", 0
	}
	return "<NewInternalPort>50200</NewInternalPort><NewInternalClient>" + client + "</NewInternalClient>" +
		"<NewEnabled>1</NewEnabled><NewLeaseDuration>0</NewLeaseDuration>", 0
}
