//go:build linux

package rig

import (
	"context"
	"strings"
	"testing"
)

func TestPercentile(t *testing.T) {
	values := make([]int, 200)
	for i := range values {
		values[i] = len(values) - i
	}
	for p, want := range map[float64]int{0: 1, 50: 100, 99: 198, 100: 200} {
		if got := Percentile(values, p); got != want {
			t.Errorf("percentile %v is %d, want %d", p, got, want)
		}
	}
}

func TestCompareJudgesTheRatioOfMedians(t *testing.T) {
	trial := func(figures ...float64) Trial {
		return func(context.Context) (round []float64, err error) {
			round, figures = []float64{figures[0], figures[0]}, figures[1:]
			return round, nil
		}
	}
	var out strings.Builder
	r := &Rig{Rounds: 3, Out: &out}
	err := r.Compare(t.Context(), "load", []Metric{{Name: "cost", AtMost: 1.1}, {Name: "speed", AtLeast: 0.5}}, trial(90, 3, 1), trial(2, 2, 2))
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{"cost 3.0 (1.0-90.0) 2.0 (2.0-2.0) 1.50x at most 1.1x: MISSED", "1.50x at least 0.5x: met"} {
		if err != nil || !strings.Contains(got, want) {
			t.Errorf("got %q (%v), want %q in it", got, err, want)
		}
	}
}
