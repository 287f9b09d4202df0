package status

import (
	"encoding/json"
	"testing"

	"github.com/partylinkd/partylinkd/internal/bridge"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/wire/diag"
)

func TestSiteJSONHasEndCodeBesideProblem(t *testing.T) {
	end := &diag.Diagnostic{Kind: tunnel.ErrBanned, Subject: "east", Fields: diag.Fields{"hub": "http://hub.example"}}
	source := Bridge(func() bridge.Snapshot {
		return bridge.Snapshot{Sites: []bridge.SiteStatus{{Site: tunnel.Site{Name: "east", State: tunnel.Down, End: end}}}}
	})
	var decoded struct {
		Sites []struct {
			State, Problem string
			End            diag.Diagnostic
		}
	}
	if err := json.Unmarshal(test.Must(json.Marshal(gather(Status{}, []Source{source}))), &decoded); err != nil {
		t.Fatal(err)
	}
	site := decoded.Sites[0]
	if site.State != "down" || site.Problem == "" || site.End.Kind != "link_banned_at_hub" ||
		site.End.Subject != "east" || site.End.Fields["hub"] != "http://hub.example" {
		t.Errorf("site is %+v", site)
	}
}
