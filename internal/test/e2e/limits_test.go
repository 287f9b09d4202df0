package e2e

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

var (
	rowComment      = regexp.MustCompile(`<!--(.*?)-->`)
	quantityPattern = regexp.MustCompile(`(\d+(?:,\d{3})*(?:\.\d+)?)(?: (KiB|MiB|GiB|ms|s|min|minutes)\b)?`)
	unitFactors     = map[string]float64{
		"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30,
		"ms": float64(time.Millisecond), "s": float64(time.Second),
		"min": float64(time.Minute), "minutes": float64(time.Minute),
	}
)

// Each row of limits.md with a number has a comment that names its constants, in
// the order of their values in the row. A name with no package is in that of the
// name before it. "unnamed" marks a row whose values are not package-level constants.
func TestLimitsPageMatchesConstants(t *testing.T) {
	t.Parallel()
	scopes := loadProductScopes(t)
	page := string(test.Must(os.ReadFile(testbed.Path("docs", "reference", "limits.md"))))
	for index, row := range strings.Split(page, "\n") {
		quantities := parseQuantities(rowComment.ReplaceAllString(row, ""))
		comment := rowComment.FindStringSubmatch(row)
		switch {
		case !strings.HasPrefix(row, "|"), comment == nil && len(quantities) == 0:
		case comment == nil:
			t.Errorf("limits.md:%d: the row names no constant", index+1)
		case comment[1] != " unnamed ":
			if err := matchConstants(scopes, strings.Fields(comment[1]), quantities); err != nil {
				t.Errorf("limits.md:%d: %v", index+1, err)
			}
		}
	}
}

// parseQuantities returns the numbers in text, with sizes in bytes and durations in nanoseconds.
func parseQuantities(text string) (quantities []float64) {
	for _, match := range quantityPattern.FindAllStringSubmatch(text, -1) {
		number := test.Must(strconv.ParseFloat(strings.ReplaceAll(match[1], ",", ""), 64))
		quantities = append(quantities, number*unitFactors[match[2]])
	}
	return quantities
}

// matchConstants checks that the values of names are a subsequence of quantities.
func matchConstants(scopes map[string]*types.Scope, names []string, quantities []float64) error {
	var packageName string
	for _, name := range names {
		if qualifier, member, qualified := strings.Cut(name, "."); qualified {
			packageName, name = qualifier, member
		}
		scope := scopes[packageName]
		if scope == nil {
			return fmt.Errorf("no package %q", packageName)
		}
		value, found := lookupNumber(scope, name)
		if !found {
			candidates := slices.DeleteFunc(scope.Names(), func(other string) bool {
				value, found := lookupNumber(scope, other)
				return !found || !slices.Contains(quantities, value)
			})
			return fmt.Errorf("no constant %s.%s; these have a value of the row: %v", packageName, name, candidates)
		}
		index := slices.Index(quantities, value)
		if index < 0 {
			return fmt.Errorf("%s.%s is %v, expected one of %v", packageName, name, value, quantities)
		}
		quantities = quantities[index+1:]
	}
	return nil
}

func lookupNumber(scope *types.Scope, name string) (value float64, found bool) {
	declared, isConstant := scope.Lookup(name).(*types.Const)
	if !isConstant || constant.ToFloat(declared.Val()).Kind() != constant.Float {
		return 0, false
	}
	value, _ = constant.Float64Val(declared.Val())
	return value, true
}

// loadProductScopes type-checks the product from source, since export data omits
// unexported constants. The key is the last element of the import path.
func loadProductScopes(t *testing.T) map[string]*types.Scope {
	config := types.Config{Importer: newExportImporter(t), IgnoreFuncBodies: true}
	scopes := make(map[string]*types.Scope)
	for name, fileNames := range listPackages(t, `{{join .GoFiles " "}}`) {
		if strings.HasPrefix(name, "internal/test") {
			continue
		}
		fileSet := token.NewFileSet()
		var files []*ast.File
		for _, fileName := range fileNames {
			files = append(files, test.Must(parser.ParseFile(fileSet, testbed.Path(name, fileName), nil, 0)))
		}
		scopes[path.Base(name)] = test.Must(config.Check(module+name, fileSet, files, nil)).Scope()
	}
	return scopes
}
