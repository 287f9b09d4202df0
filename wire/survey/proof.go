package survey

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/statefile"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// Memory carries what is known of a LAN from one [Watcher] to the next, so that
// neither a pulled cable nor a restart calls for a new proof or ends a mute. A proof
// expires after 10 minutes without a watcher. The zero value is ready. Watchers that
// share it must not overlap.
type Memory struct {
	// Dir, if set, is a folder in which that outlasts the program.
	Dir string

	proof proof
}

// A proof is what is known of whether a LAN's cabs share the program's framing,
// as its file has it.
type proof struct {
	proofState
	// Children have requested their settings from this program, oldest first. The
	// slice is replaced, never modified.
	Children []netip.Addr `json:"children,omitempty"`
}

// proofState is the comparable part of a proof.
type proofState struct {
	proofSubject
	Holds bool `json:"holds"`
	// The lease limits Holds only.
	statefile.Lease
	// RefutedBy is a cab in another framing, heard while none vouched for ours.
	RefutedBy netip.Addr `json:"refuted_by,omitzero"`
	// Versions are the last that the program and a neighbour both had.
	Versions wire.Versions `json:"versions,omitzero"`
	// Parent and Server are the machines to which a stand-in left those roles.
	Parent netip.Addr `json:"parent,omitzero"`
	Server netip.Addr `json:"server,omitzero"`
}

// A proofSubject is the LAN and the key that a proof is about.
type proofSubject struct {
	Format int          `json:"format"`
	Subnet netip.Prefix `json:"subnet"`
	Key    string       `json:"key_fingerprint"`
}

const proofFormat = 1

// holder returns the field for the boot role of a port.
func (p *proof) holder(port uint16) *netip.Addr {
	if port == wire.SettingPort {
		return &p.Parent
	}
	return &p.Server
}

// fingerprint tells framings apart, and reveals no more of a key than any frame does.
func fingerprint(framing wire.Framing) string {
	sealed, _ := framing.Seal(nil, wire.Frame{})
	sum := sha256.Sum256(sealed)
	return hex.EncodeToString(sum[:16])
}

// recallProof sets the watcher's proof from its memory, or else from the file.
func (w *Watcher) recallProof(network lan.Network) {
	memory := cmp.Or(w.config.Memory, new(Memory))
	subject := proofSubject{Format: proofFormat, Subnet: network.Prefix().Masked(), Key: fingerprint(w.config.Framing)}
	w.proofFile = statefile.ForLAN(memory.Dir, "proof", network, func(err error) {
		diag.Wrap(StateNotSaved, err, nil).Log(w.config.Log)
	})
	if w.proof = &memory.proof; w.proof.proofSubject != subject {
		*w.proof = proof{}
		if json.Unmarshal(w.proofFile.Read(), w.proof) != nil || w.proof.proofSubject != subject {
			*w.proof = proof{proofState: proofState{proofSubject: subject}}
		}
	}
	w.stored = *w.proof
	w.renewProof(time.Now())
}

// saveProof renews the proof's lease and updates the file.
func (w *Watcher) saveProof() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.renewProof(time.Now())
	w.storeProof()
}

// The methods below are called with the watcher's lock held.

// expireProof invalidates a proof whose lease has expired: since an earlier run,
// or during a suspend.
func (w *Watcher) expireProof(now time.Time) {
	if w.proof.Holds && w.proof.Expired(now) {
		w.provedBy, w.proof.Holds, w.proof.Lease = netip.Addr{}, false, statefile.Lease{}
		w.send.dirty = true
		w.wake.Notify()
	}
}

func (w *Watcher) renewProof(now time.Time) {
	w.expireProof(now)
	if w.proof.Holds {
		w.proof.Renew(now)
	}
}

func (w *Watcher) confirmProof(src *source) {
	if !w.proof.Holds || w.proof.Expired(src.valid.last) {
		w.proof.Renew(src.valid.last)
	}
	w.provedBy, w.proof.Holds, w.proof.RefutedBy = src.addr, true, netip.Addr{}
}

// refuteProof takes in a cab in another framing. Only another cab, heard by this
// watcher, outweighs it: an older proof may be from before a change of key.
func (w *Watcher) refuteProof(src *source) {
	// Of several such cabs one is enough, and they must not take turns in the file.
	if w.provedBy == src.addr || !w.provedBy.IsValid() && w.survey.sources[w.proof.RefutedBy] == nil {
		w.provedBy = netip.Addr{}
		*w.proof = proof{proofState: proofState{proofSubject: w.proof.proofSubject, RefutedBy: src.addr}}
	}
}

// storeProof brings the file up to date.
func (w *Watcher) storeProof() {
	if w.provedBy.IsValid() && !w.versions.heard.IsZero() {
		w.proof.Versions = w.versions.Versions
	}
	for port, src := range w.survey.announcers {
		switch holder := w.proof.holder(port); {
		case src.ours:
			*holder = netip.Addr{}
		// One announcement alone may be that of a stand-in which then gave way.
		case w.config.StandIn && !src.isForeign && src.claims(port).repeated() && !holder.IsValid():
			*holder = src.addr
		}
	}
	if w.proof.proofState != w.stored.proofState || !slices.Equal(w.proof.Children, w.stored.Children) {
		w.stored = *w.proof
		data, _ := json.Marshal(w.stored)
		w.proofFile.Set(data)
	}
}
