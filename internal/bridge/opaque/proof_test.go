package opaque

import (
	"testing"

	"github.com/partylinkd/partylinkd/internal/statefile"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

func TestFormat1RecruitFileLoads(t *testing.T) {
	network := memlan.New(1).MustAdd("192.168.172.50/24")
	file := statefile.ForLAN("../../../testdata/format1/state", "recruit", network, nil)
	loaded, _ := loadProof(file, network.Prefix().Masked())
	if loaded.start == (firstBlock{}) || loaded.finish == (firstBlock{}) || loaded.start == loaded.finish {
		t.Errorf("proof is %x, expected two distinct blocks", loaded)
	}
}
