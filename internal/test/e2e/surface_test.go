package e2e

import (
	"go/ast"
	"go/doc"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

// newExportImporter returns an importer of the compiled module and its dependencies.
func newExportImporter(t *testing.T) types.Importer {
	exports := listPackages(t, "{{.Export}}", "-export", "-deps")
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[strings.TrimPrefix(path, module)][0])
	})
}

func TestPublicPackagesHaveSummaryAndExample(t *testing.T) {
	t.Parallel()
	summaries := listPackages(t, "{{.Doc}}")
	for name, testFiles := range listPackages(t, `{{join .TestGoFiles " "}} {{join .XTestGoFiles " "}}`) {
		if !isPublic(name) {
			continue
		}
		if !strings.HasPrefix(strings.Join(summaries[name], " "), "Package "+path.Base(name)+" ") {
			t.Errorf("%s has no summary", name)
		}
		var files []*ast.File
		for _, fileName := range testFiles {
			filePath := testbed.Path(name, fileName)
			files = append(files, test.Must(parser.ParseFile(token.NewFileSet(), filePath, nil, parser.ParseComments)))
		}
		if !slices.ContainsFunc(doc.Examples(files...), func(e *doc.Example) bool { return e.Output != "" }) {
			t.Errorf("%s has no example with an output comment", name)
		}
	}
}

// A program outside the module cannot name an internal type, so it could not
// declare, match or implement anything that holds one.
func TestPublicAPIHoldsNoInternalType(t *testing.T) {
	t.Parallel()
	compiled := newExportImporter(t)
	scope := func(name string) *types.Scope {
		p, err := compiled.Import(module + name)
		if err != nil {
			t.Fatal(err)
		}
		return p.Scope()
	}
	internal := regexp.MustCompile(regexp.QuoteMeta(module) + `internal/[\w/.]+`)
	anyError := types.Universe.Lookup("error").Type().Underlying().(*types.Interface)

	var used []string
	for name, deps := range listPackages(t, `{{join .Deps " "}}`) {
		if !isPublic(name) {
			continue
		}
		used = append(used, deps...)
		for _, part := range exportedParts(scope(name)) {
			if found := internal.FindString(types.TypeString(types.Unalias(part.Type()), nil)); found != "" {
				t.Errorf("%s: %s holds %s", name, part.Name(), found)
			}
		}
	}
	// An error's type is in no signature, so the packages below may export none. An
	// unexported one is as opaque as that of errors.New.
	for _, path := range slices.Compact(slices.Sorted(slices.Values(used))) {
		if !internal.MatchString(path) {
			continue
		}
		declared := scope(strings.TrimPrefix(path, module))
		for _, name := range declared.Names() {
			typ, ok := declared.Lookup(name).(*types.TypeName)
			if ok && typ.Exported() && types.Implements(types.NewPointer(typ.Type()), anyError) {
				t.Errorf("%s.%s is an error that could reach a caller of the public API", path, name)
			}
		}
	}
}

// exportedParts returns a package's exported declarations, with their methods and fields.
func exportedParts(scope *types.Scope) (parts []types.Object) {
	for _, name := range scope.Names() {
		object := scope.Lookup(name)
		if !object.Exported() {
			continue
		}
		parts = append(parts, object)
		if _, isType := object.(*types.TypeName); !isType {
			continue
		}
		for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
			parts = append(parts, method.Obj())
		}
		if fields, isStruct := object.Type().Underlying().(*types.Struct); isStruct {
			for field := range fields.Fields() {
				parts = append(parts, field)
			}
		} else {
			parts = append(parts, types.NewTypeName(token.NoPos, nil, name, object.Type().Underlying()))
		}
	}
	return slices.DeleteFunc(parts, func(o types.Object) bool { return !o.Exported() })
}
