package tunnel

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/binary"
	"errors"
	"math/big"
	"strings"

	"github.com/quic-go/quic-go"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// protocol names the format of everything above QUIC.
const protocol = "partylinkd/3"

// CleanName makes a site's name fit for a terminal, and for [MaxName].
func CleanName(name string) string {
	name = text.Clean(name)
	return strings.TrimSpace(strings.ToValidUTF8(name[:min(len(name), MaxName)], ""))
}

// newTLS returns the settings for both ends of a handshake. Every site derives
// the same key from the secret, and accepts only a peer that signs with it. The
// certificate's serial number, subject and subject key ID hold the signer's identity.
func newTLS(secret Secret, self identity) (*tls.Config, error) {
	key := ed25519.NewKeyFromSeed(secret.derive("link key"))
	public := key.Public().(ed25519.PublicKey)
	keyID := binary.BigEndian.AppendUint64(nil, uint64(self.Site))
	keyID = binary.BigEndian.AppendUint64(keyID, uint64(self.Predecessor))
	template := &x509.Certificate{
		SerialNumber: new(big.Int).SetUint64(uint64(self.ID)),
		Subject:      pkix.Name{CommonName: self.Name},
		SubjectKeyId: keyID,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		NextProtos:   []string{protocol},
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		// Each flight then fits one packet, which matters on a lossy path.
		CurvePreferences:       []tls.CurveID{tls.X25519},
		SessionTicketsDisabled: true,
		ClientAuth:             tls.RequireAnyClientCert,
		InsecureSkipVerify:     true, // no chain and no name: the key itself is checked
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("wrong secret")
			}
			return nil
		},
	}, nil
}

// readRemoteIdentity returns who is at the other end of an established connection.
func readRemoteIdentity(conn *quic.Conn) identity {
	certificate := conn.ConnectionState().TLS.PeerCertificates[0]
	remote := identity{ID: InstanceID(certificate.SerialNumber.Uint64()), Name: CleanName(certificate.Subject.CommonName)}
	if keyID := certificate.SubjectKeyId; len(keyID) == 16 {
		remote.Site = SiteID(binary.BigEndian.Uint64(keyID))
		remote.Predecessor = InstanceID(binary.BigEndian.Uint64(keyID[8:]))
	}
	if addr := lan.AddrPort(conn.RemoteAddr()); remote.Name == "" && addr.IsValid() {
		remote.Name = addr.Addr().String()
	}
	remote.Name = cmp.Or(remote.Name, "unnamed")
	return remote
}
