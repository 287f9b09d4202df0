// Package seeded, when a test imports it, makes its property tests repeatable.
// The flag -rapid.seed still picks another seed, and 0 a random one.
package seeded

import (
	"flag"

	_ "pgregory.net/rapid" // defines the flag
)

func init() { flag.Set("rapid.seed", "1") }
