package e2e

import (
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
	"github.com/partylinkd/partylinkd/internal/test/upnptest"
	"github.com/partylinkd/partylinkd/internal/tunnel/forward"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// serveRouter runs model at 192.168.1.1, for searches by multicast only, and returns a host behind it.
func serveRouter(t *testing.T, model *upnptest.Router) *testbed.Host {
	lan := testbed.NewSwitch(t)
	host := lan.NewHost("192.168.1.20/24")
	host.IP("route add default via 192.168.1.1")
	router := lan.NewHost("192.168.1.1/24")
	router.Run("nft", "table ip t { chain c { type filter hook input priority 0; ip daddr 192.168.1.1 udp dport 1900 drop; }; }")
	enterNamespace(t, router)
	group := &net.UDPAddr{IP: net.IPv4(239, 255, 255, 250), Port: 1900}
	socket := test.Must(net.ListenMulticastUDP("udp4", test.Must(net.InterfaceByName("eth0")), group))
	listener := test.Must(net.Listen("tcp4", "192.168.1.1:5000"))
	t.Cleanup(func() {
		socket.Close()
		listener.Close()
	})
	go model.ServeSearches(socket, "http://192.168.1.1:5000/root.xml")
	go http.Serve(listener, model)
	return host
}

func TestForwardKeepsOnePeerValueOnQuirkyRouters(t *testing.T) {
	testbed.NeedProgram(t, "nft")
	t.Parallel()
	for name, quirks := range map[string]upnptest.Quirks{
		"718 for its own mapping": {RenewalError: 718},
		"402 for a timed lease":   {LeaseError: 402},
		"responses after 4 s":     {SearchDelay: 4 * time.Second, AddDelay: 4 * time.Second},
		"response as IGD 2":       {IsVersion2: true},
		"response as root device": {IsRootOnly: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			model := &upnptest.Router{Quirks: quirks}
			host := serveRouter(t, model)
			secret := newLinkSecret(t, host)
			startBridge := func() *testbed.Process {
				bridge := startLinkedBridge(host, secret, "--listen", ":50200", "--forward-port")
				bridge.Await("--peer " + upnptest.ExternalAddr + ":50200")
				return bridge
			}
			startBridge().Kill() // the next run has to renew the mapping
			startBridge().Stop()
			if mappings := model.Mappings(); len(mappings) > 0 {
				t.Errorf("mappings are left: %v", mappings)
			}
		})
	}
}

func TestForwardRejectionNamesErrorCode(t *testing.T) {
	testbed.NeedProgram(t, "nft")
	t.Parallel()
	host := serveRouter(t, &upnptest.Router{AddError: 606})
	bridge := startLinkedBridge(host, newLinkSecret(t, host), "--listen", ":50200", "--forward-port")
	bridge.Await("finding=" + string(forward.Rejected))
	bridge.Await("error 606")
}

func TestForwardWithoutGatewayDependsOnLocalAddress(t *testing.T) {
	t.Parallel()
	for addr, expected := range map[string]diag.Kind{
		"203.0.113.9": forward.NotNeeded,
		"100.64.0.9":  forward.CarrierNAT,
		"10.8.0.9":    forward.NoGateway,
	} {
		host := testbed.NewSwitch(t).NewHost(addr + "/32")
		host.IP("route add default dev eth0")
		bridge := startLinkedBridge(host, newLinkSecret(t, host), "--listen", ":50200", "--forward-port")
		bridge.Await("finding=" + string(expected))
		bridge.Await(addr)
		bridge.Stop()
	}
}
