//go:build !unix

package hub

import "math"

// openFileLimit returns no limit: Windows has none that the hub could reach.
func openFileLimit() int { return math.MaxInt32 }
