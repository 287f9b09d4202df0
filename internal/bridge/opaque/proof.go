package opaque

import (
	"encoding/json"
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/internal/statefile"
)

// A firstBlock holds a frame's versions, its command and four bytes of its body.
// Every frame starts from the same IV and every recruit with the same text, so
// two cabs' blocks are equal if, and only if, their keys and versions are.
type firstBlock [16]byte

func firstBlockOf(sealed []byte) firstBlock { return firstBlock(sealed[4:]) }

// A proof has the first blocks of the latest recruit on a LAN. Each is zero until
// it is heard.
type proof struct {
	start, finish firstBlock
}

// note takes in a local host's latest datagram.
func (p *proof) note(h *host) {
	switch {
	case h.last != h.presumedStart && h.presumedStart == p.start:
		p.finish = h.last
	case h.last == p.start:
	// A FinishRecruit whose start was missed looks like a start, but is not repeated.
	case h.last != p.finish || h.last == h.start:
		*p = proof{start: h.last}
	}
}

// covers reports whether the LAN's cabs can read a far host's latest datagram.
func (p *proof) covers(h *host) bool {
	switch {
	case p.start == firstBlock{}:
		return false
	case p.finish == firstBlock{}: // until a recruit has ended here, a FinishRecruit is known only by what it follows
		return h.last == p.start || h.presumedStart == p.start
	}
	return h.last == p.start || h.last == p.finish
}

// A proofRecord is a proof as its file has it.
type proofRecord struct {
	Format int          `json:"format"`
	Subnet netip.Prefix `json:"subnet"`
	Start  []byte       `json:"start_recruit"`
	Finish []byte       `json:"finish_recruit"`
	statefile.Lease
}

const proofFormat = 1

// loadProof returns a zero proof for a file that is missing, damaged or of another subnet.
func loadProof(file *statefile.File, subnet netip.Prefix) (p proof, lease statefile.Lease) {
	var r proofRecord
	if json.Unmarshal(file.Read(), &r) == nil && r.Format == proofFormat && r.Subnet == subnet {
		copy(p.start[:], r.Start)
		copy(p.finish[:], r.Finish)
	}
	return p, r.Lease
}

// expireProof discards a proof whose lease has expired: since an earlier run, or
// during a suspend. The caller holds the table's lock.
func (p *Ports) expireProof() {
	if p.lease.Expired(time.Now()) {
		p.proof = proof{}
	}
}

// storeProof renews the lease and updates the file. The caller holds the table's lock.
func (p *Ports) storeProof() {
	p.lease.Renew(time.Now())
	data, _ := json.Marshal(proofRecord{proofFormat, p.subnet(), p.proof.start[:], p.proof.finish[:], p.lease})
	p.proofFile.Set(data)
}

// renewProof extends the lease of a proof that is still valid.
func (p *Ports) renewProof() {
	p.table.mu.Lock()
	defer p.table.mu.Unlock()
	p.expireProof()
	if p.proof != (proof{}) {
		p.storeProof()
	}
}
