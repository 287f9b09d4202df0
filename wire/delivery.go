package wire

import "net/netip"

// AdvocateDelivery is broadcast by a LAN's delivery server.
type AdvocateDelivery struct {
	Addr netip.Addr `json:"address"`
}

func (m *AdvocateDelivery) validate() error { return checkAddr(m.Addr) }

func (m *AdvocateDelivery) appendBody(dst []byte) ([]byte, error) {
	return appendAddr(dst, m.Addr), nil
}

func (m *AdvocateDelivery) readBody(body []byte) error {
	c := cursor{body: body}
	m.Addr = c.addr()
	return c.err()
}
