package scan

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/partylinkd/partylinkd/wire/survey"
)

func TestScanFindsChildrenAmongCabsAndARPHosts(t *testing.T) {
	addr := netip.MustParseAddr
	l := LAN{Hosts: []netip.Addr{addr("10.0.0.11"), addr("10.0.0.12"), addr("10.0.0.13"), addr("10.0.1.14")}}
	l.Diagnosis.Address = netip.MustParsePrefix("10.0.0.50/24")
	l.Cabs = []survey.Cab{
		{Source: addr("10.0.0.11"), Roles: []survey.Role{survey.SettingHost, survey.DeliveryServer}},
		{Source: addr("10.0.0.13"), Roles: []survey.Role{survey.DeliveryServer}},
	}
	if actual := l.FindChildren(); !slices.Equal(actual, []netip.Addr{addr("10.0.0.13"), addr("10.0.0.12")}) {
		t.Errorf("children are %v", actual)
	}
}
