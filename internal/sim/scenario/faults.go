package scenario

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/fault"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// over returns faults with what p sets.
func (p Path) over(faults memlan.Faults) memlan.Faults {
	for from, to := range map[*time.Duration]*time.Duration{p.Delay: &faults.Delay, p.Jitter: &faults.Jitter} {
		if from != nil {
			*to = *from
		}
	}
	for from, to := range map[*Chance]*float64{
		p.Loss: &faults.Loss, p.Duplicate: &faults.Duplicate, p.Reorder: &faults.Reorder,
		p.Split: &faults.Split, p.Join: &faults.Join, p.Reset: &faults.Reset,
	} {
		if from != nil {
			*to = float64(*from)
		}
	}
	return faults
}

// over returns faults with m added.
func (m Misbehavior) over(faults fault.Faults) fault.Faults {
	return fault.Faults{
		StallIn: cmp.Or(m.StallIn, faults.StallIn), SkipEvery: cmp.Or(int(m.SkipEvery), faults.SkipEvery),
		DropHeartbeats: m.DropHeartbeats || faults.DropHeartbeats, WrongVersion: m.WrongVersion || faults.WrongVersion,
		WrongGroup: m.WrongGroup || faults.WrongGroup, WrongMusic: m.WrongMusic || faults.WrongMusic,
	}
}

// apply carries a fault out. It runs on the runner's goroutine.
func (r *runner) apply(f *Fault) {
	r.printf("fault: %s", keys(f))
	if f.Heal {
		r.memory.Heal()
	}
	target := r.byName[text.NameKey(f.Cab)]
	if target == nil {
		if f.Path != (Path{}) {
			r.path = f.Path.over(r.path)
			r.memory.SetFaults(r.path)
		}
		return
	}
	if f.Path != (Path{}) {
		target.path = new(f.Path.over(*cmp.Or(target.path, &r.path)))
		target.node.SetFaults(*target.path)
	}
	if f.Recover {
		target.SetFaults(fault.Faults{})
	}
	target.SetFaults(f.Misbehavior.over(target.Faults()))
	if f.Partition {
		r.memory.Partition(target.node)
	}
	if f.Disconnect {
		target.node.Reset()
	}
	if f.Leave {
		target.Leave()
	}
}

// keys words a table as the keys that it sets.
func keys(table any) string {
	var set []string
	value := reflect.ValueOf(table).Elem()
	for _, field := range reflect.VisibleFields(value.Type()) {
		if v := value.FieldByIndex(field.Index); !field.Anonymous && !v.IsZero() {
			set = append(set, fmt.Sprintf("%s = %v", field.Tag.Get("toml"), reflect.Indirect(v)))
		}
	}
	return strings.Join(set, ", ")
}
