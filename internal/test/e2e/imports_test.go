package e2e

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

const module = "github.com/partylinkd/partylinkd/"

func isPublic(name string) bool {
	return !strings.HasPrefix(name, "internal/") && !strings.HasPrefix(name, "cmd/")
}

// listPackages returns the words that go list makes of a template, by package.
func listPackages(t *testing.T, template string, flags ...string) map[string][]string {
	cmd := exec.Command("go", slices.Concat([]string{"list", "-f", "{{.ImportPath}} " + template}, flags, []string{"./..."})...)
	cmd.Dir = testbed.Path()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := make(map[string][]string)
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(line)
		packages[strings.TrimPrefix(words[0], module)] = words[1:]
	}
	return packages
}

// topLayerCount is the number of layers that may word text for a person.
const topLayerCount = 2

// A layerTable maps each package that architecture.md lists to its layer, where 1 is the top.
type layerTable map[string]int

func readLayerTable() layerTable {
	page := string(test.Must(os.ReadFile(testbed.Path("docs", "architecture.md"))))
	_, section, _ := strings.Cut(page, "\n|---|---|")
	rows, _, _ := strings.Cut(section, "\n\n")
	table := make(layerTable)
	for layer, row := range strings.Split(rows, "\n") {
		for _, name := range regexp.MustCompile("`(.*?)`").FindAllStringSubmatch(row, -1) {
			table[name[1]] = layer
		}
	}
	return table
}

// findLayer returns the layer of a package or of its nearest listed parent, or else 0.
func (table layerTable) findLayer(name string) int {
	for table[name] == 0 && name != "." {
		name = path.Dir(name)
	}
	return table[name]
}

func TestImportsFollowLayerTable(t *testing.T) {
	table := readLayerTable()
	for name := range table {
		if _, err := os.Stat(testbed.Path(name)); err != nil {
			t.Errorf("%s is in the table, and not in the module", name)
		}
	}
	for name, imports := range listPackages(t, `{{join .Imports " "}}`) {
		layer := table.findLayer(name)
		if layer == 0 {
			t.Errorf("%s is not in the table", name)
		}
		for _, imported := range imports {
			if local, isLocal := strings.CutPrefix(imported, module); isLocal && table.findLayer(local) < layer {
				t.Errorf("%s imports %s, which is above it", name, local)
			}
		}
	}
}

func TestLowerLayersNameNoFlag(t *testing.T) {
	flagPattern := regexp.MustCompile(`(^|[^-\w])--[a-z][-a-z]+`)
	table := readLayerTable()
	for name, fileNames := range listPackages(t, `{{join .GoFiles " "}} {{join .IgnoredGoFiles " "}}`) {
		for _, fileName := range fileNames {
			if table.findLayer(name) <= topLayerCount || strings.HasSuffix(fileName, "_test.go") {
				continue
			}
			file := test.Must(parser.ParseFile(token.NewFileSet(), testbed.Path(name, fileName), nil, 0))
			for node := range ast.Preorder(file) {
				if literal, ok := node.(*ast.BasicLit); ok && flagPattern.MatchString(literal.Value) {
					t.Errorf("%s/%s names a flag: %s", name, fileName, literal.Value)
				}
			}
		}
	}
}

func TestPublicPackagesStayLight(t *testing.T) {
	heavy := regexp.MustCompile("quic-go|prometheus|gopacket|urfave").MatchString
	for name, deps := range listPackages(t, `{{join .Deps " "}}`) {
		if i := slices.IndexFunc(deps, heavy); i >= 0 && isPublic(name) && name != "partylink/bridgetest" {
			t.Errorf("%s pulls in %s", name, deps[i])
		}
	}
}

func TestProductImportsNoSimulatorOrTestSupport(t *testing.T) {
	const folders = `wire/lan/memlan|partylink/(fault|\w+test)|internal/(conform|sim|test)`
	support := regexp.MustCompile(`(^|partylinkd/)(` + folders + `)($|/)`).MatchString
	for name, imports := range listPackages(t, `{{join .Imports " "}}`) {
		for _, imported := range imports {
			// The program has the sim, demo and conform commands.
			isCommand := name == "cmd/partylinkd" && strings.HasPrefix(imported, module+"internal/") &&
				!strings.HasPrefix(imported, module+"internal/test")
			if support(imported) && !support(name) && !isCommand {
				t.Errorf("%s imports %s", name, imported)
			}
		}
	}
}

func TestPropertyTestsAreSeeded(t *testing.T) {
	const seeded = module + "internal/test/seeded"
	for name, imports := range listPackages(t, `{{join .TestImports " "}} {{join .XTestImports " "}}`) {
		if slices.Contains(imports, "pgregory.net/rapid") && !slices.Contains(imports, seeded) {
			t.Errorf("the tests of %s use rapid, and must import %s", name, seeded)
		}
	}
}
