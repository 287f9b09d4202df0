// Package e2e tests the built program as its users run it, in network
// namespaces, with the reference cab standing in for cabinets.
package e2e

import (
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }
