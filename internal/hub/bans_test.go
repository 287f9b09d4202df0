package hub

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/wlproto"
)

func TestBanSendsReasonToBothEndpoints(t *testing.T) {
	for _, partnerReason := range []error{wlproto.ErrHostBanned, wlproto.ErrGuestBanned} {
		path := filepath.Join(t.TempDir(), "bans")
		os.WriteFile(path, nil, 0o600)
		inWorld(t, Config{Bans: test.Must(OpenBanFile(path))}, func(w *world) {
			host, guest := w.game(), w.game()
			guest.join(host, 1)
			banned, partner := guest, host
			if errors.Is(partnerReason, wlproto.ErrHostBanned) {
				banned, partner = host, guest
			}
			os.WriteFile(path, []byte(banned.ip), 0o600)
			time.Sleep(checkInterval)
			partner.wantClose(1, partnerReason)
			banned.wantClose(0, wlproto.ErrBanned)
			banned.wantDropped()
		})
	}
}
