package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	links := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	code := regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		for _, page := range test.Must(filepath.Glob(testbed.Path(pattern))) {
			prose := code.ReplaceAllString(string(test.Must(os.ReadFile(page))), "")
			for _, link := range links.FindAllStringSubmatch(prose, -1) {
				target, anchor := page, link[2]
				if link[1] != "" {
					target = filepath.Join(filepath.Dir(page), link[1])
				}
				if _, err := os.Stat(target); err != nil || anchor != "" && !hasHeading(target, anchor) {
					t.Errorf("%s: %s leads nowhere", page, link[0][1:])
				}
			}
		}
	}
}

// hasHeading makes anchors as GitHub does.
func hasHeading(page, anchor string) bool {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for line := range strings.Lines(string(test.Must(os.ReadFile(page)))) {
		heading := strings.TrimSpace(strings.TrimLeft(line, "#"))
		if line[0] == '#' && anchor == strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-") {
			return true
		}
	}
	return false
}
