//go:build linux

// Package rig has what the parts of the comparison share: processes to measure,
// and tables of medians and ratios.
package rig

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
	"time"
)

// A Part is one load, which can be run alone.
type Part struct {
	Name, About string
	Run         func(context.Context, *Rig) error
}

// A Rig is one run of the comparison, in a network namespace with loopback up.
type Rig struct {
	Binary   string // partylinkd
	Dir      string // for files, removed afterwards
	Rounds   int
	Duration time.Duration // of the measured part of one round
	Out      io.Writer
}

// A Metric is one row of a table.
type Metric struct {
	Name string // with its unit
	// The target for our figure divided by haproxy's. Zero is none.
	AtMost, AtLeast float64
}

// A Trial runs one side for one round, and returns a figure for each metric.
type Trial func(context.Context) ([]float64, error)

// Compare runs the two sides in turn, so that both meet the same weather, and
// prints their medians.
func (r *Rig) Compare(ctx context.Context, title string, metrics []Metric, ours, haproxy Trial) error {
	fmt.Fprintf(r.Out, "\n%s\n", title)
	figures := make([][2][]float64, len(metrics))
	for range r.Rounds {
		for side, trial := range []Trial{ours, haproxy} {
			round, err := trial(ctx)
			if err = cmp.Or(ctx.Err(), err); err != nil {
				return fmt.Errorf("%s: %w", [...]string{"partylinkd", "haproxy"}[side], err)
			}
			for i, figure := range round {
				figures[i][side] = append(figures[i][side], figure)
			}
		}
	}
	table := r.Table()
	fmt.Fprintln(table, "\tpartylinkd (range)\thaproxy (range)\tratio\ttarget")
	for i, m := range metrics {
		ratio := Percentile(figures[i][0], 50) / Percentile(figures[i][1], 50)
		fmt.Fprintf(table, "%s\t%s\t%s\t%.2fx\t%s\n", m.Name, summary(figures[i][0]), summary(figures[i][1]), ratio, m.verdict(ratio))
	}
	return table.Flush()
}

// Table returns a writer that lines up tab-separated columns when it is flushed.
func (r *Rig) Table() *tabwriter.Writer { return tabwriter.NewWriter(r.Out, 0, 0, 3, ' ', 0) }

func (m Metric) verdict(ratio float64) string {
	outcome := map[bool]string{true: "met", false: "MISSED"}
	switch {
	case m.AtMost > 0:
		return fmt.Sprintf("at most %gx: %s", m.AtMost, outcome[ratio <= m.AtMost])
	case m.AtLeast > 0:
		return fmt.Sprintf("at least %gx: %s", m.AtLeast, outcome[ratio >= m.AtLeast])
	}
	return ""
}

func summary(figures []float64) string {
	median, decimals := Percentile(figures, 50), 1
	if median >= 100 {
		decimals = 0
	}
	return fmt.Sprintf("%.[1]*[2]f (%.[1]*[3]f-%.[1]*[4]f)", decimals, median, slices.Min(figures), slices.Max(figures))
}

// Percentile sorts values, and returns the least that p percent of them do not
// exceed. It is zero for none.
func Percentile[T cmp.Ordered](values []T, p float64) (value T) {
	if len(values) == 0 {
		return value
	}
	slices.Sort(values)
	return values[max(0, int(math.Ceil(p*float64(len(values))/100))-1)]
}

// Micros returns d in microseconds.
func Micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
