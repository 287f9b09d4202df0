package wire

import "net/netip"

// An Advertiser is the sender of an Advertise message, and its round.
type Advertiser struct {
	Addr  netip.Addr    `json:"address"`
	Group Group         `json:"group"`
	Kind  AdvertiseKind `json:"kind"`
}

type advertiserJSON struct {
	Addr  uint32 `json:"_ipAddress" wire:"address"`
	Group int32  `json:"_group"`
	Kind  int32  `json:"_kind"`
}

func (a *Advertiser) toJSON() advertiserJSON {
	return advertiserJSON{AddrToUint32(a.Addr), int32(a.Group), int32(a.Kind)}
}

func (j advertiserJSON) value() Advertiser {
	return Advertiser{AddrFromUint32(j.Addr), Group(j.Group), AdvertiseKind(j.Kind)}
}

func (a *Advertiser) validate() error { return checkAddr(a.Addr) }

func (a *Advertiser) appendBody(dst []byte) ([]byte, error) { return appendJSON(dst, a.toJSON()) }

func (a *Advertiser) readBody(body []byte) error {
	var j advertiserJSON
	err := readJSON(body, &j)
	*a = j.value()
	return err
}

// AdvertiseRequest is broadcast by the cab whose wait ends first.
type AdvertiseRequest struct{ Advertiser }

// AdvertiseResponse answers [AdvertiseRequest].
type AdvertiseResponse struct{ Advertiser }

// AdvertiseGo tells a cab when to start its attract screen.
type AdvertiseGo struct {
	Advertiser
	RoundTrips
}

type advertiseGoJSON struct {
	advertiserJSON
	Longest int32 `json:"_maxUsec"`
	Own     int32 `json:"_myUsec"`
}

func (m *AdvertiseGo) validate() error { return first(m.Advertiser.validate(), m.check()) }

func (m *AdvertiseGo) appendBody(dst []byte) ([]byte, error) {
	longest, own := m.micros()
	return appendJSON(dst, &advertiseGoJSON{m.toJSON(), longest, own})
}

func (m *AdvertiseGo) readBody(body []byte) error {
	var j advertiseGoJSON
	err := readJSON(body, &j)
	m.Advertiser, m.RoundTrips = j.value(), roundTripsOf(j.Longest, j.Own)
	return err
}
