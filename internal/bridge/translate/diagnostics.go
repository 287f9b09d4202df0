package translate

import (
	"fmt"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// The kinds of diagnostic about recruits that are not advertised.
const (
	SiteVersions    diag.Kind = "site_versions_differ"
	UnknownVersions diag.Kind = "unknown_versions"
	UnknownSong     diag.Kind = "unknown_song"
	SiteNotListed   diag.Kind = "site_not_listed"
)

// The kinds of error that [RecruitTable.Select] returns.
const (
	RecruitNotFound      diag.Kind = "recruit_not_found"
	RecruitNotSelectable diag.Kind = "recruit_not_selectable"
	LANNotFound          diag.Kind = "selection_lan_not_found"
)

// RecruitNotStored means that the advertised recruit could not be written to the state directory.
const RecruitNotStored diag.Kind = "recruit_not_stored"

// DiagnosticTTL is how long a diagnostic applies after its cause was last seen.
const DiagnosticTTL = 3 * wire.RecruitInterval

// NewVersionMismatch returns the diagnostic for cabs at the side from and cabs on lan
// that have different versions.
func NewVersionMismatch(from string, remote wire.Versions, lan string, local wire.Versions) *diag.Diagnostic {
	return &diag.Diagnostic{
		Kind: SiteVersions, Subject: fmt.Sprintf("%s/%s/%v", from, lan, remote),
		Fields: diag.Fields{"from": from, "lan": lan, "remote_versions": remote, "local_versions": local},
	}
}

// newWithheld returns a minor diagnostic for a recruit that is not advertised on l.
func (l *LAN) newWithheld(kind diag.Kind, r *recruit, err error) *diag.Diagnostic {
	return &diag.Diagnostic{
		Kind: kind, Subject: fmt.Sprintf("%s/%s/%d", r.from(), l.name, r.info.Music), Minor: true, Err: err,
		Fields: diag.Fields{"from": r.from(), "lan": l.name, "music": r.info.Music},
	}
}

func (t *RecruitTable) raiseDiagnostic(d *diag.Diagnostic) {
	t.config.Diagnostics.RaiseFor(d, DiagnosticTTL)
}
