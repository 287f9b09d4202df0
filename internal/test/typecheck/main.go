// Command typecheck type-checks the packages that its arguments match, for the system that
// GOOS and GOARCH name. It takes a fraction of the time of a build with an empty cache.
package main

import (
	"log"
	"os"

	"golang.org/x/tools/go/packages"
)

func main() {
	// With NeedSyntax and NeedDeps, dependencies are checked from source rather than compiled.
	const mode = packages.NeedTypes | packages.NeedSyntax | packages.NeedImports | packages.NeedDeps
	loaded, err := packages.Load(&packages.Config{Mode: mode}, os.Args[1:]...)
	if err != nil {
		log.Fatal(err)
	}
	errorCount := packages.PrintErrors(loaded)
	if errorCount > 0 {
		os.Exit(1)
	}
}
