package systest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	codeBlock    = regexp.MustCompile("(?ms)^```.*?^```")
	codeSpan     = regexp.MustCompile("``[^\n]*?``|`[^`\n]*`")
	linkTarget   = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading      = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchorsOf returns the anchors that GitHub makes of a page's headings.
func anchorsOf(page string) map[string]bool {
	anchors := map[string]bool{}
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		name := strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		anchor := name
		for repeat := 1; anchors[anchor]; repeat++ {
			anchor = fmt.Sprint(name, "-", repeat)
		}
		anchors[anchor] = true
	}
	return anchors
}

func TestDocsLinksLeadSomewhere(t *testing.T) {
	checked := 0
	for _, path := range allPages() {
		prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(readPage(path), ""), "")
		for _, match := range linkTarget.FindAllStringSubmatch(prose, -1) {
			link := match[1]
			if strings.Contains(link, "://") {
				continue
			}
			checked++
			file, anchor, hasAnchor := strings.Cut(link, "#")
			target := path
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", filepath.Base(path), link)
			} else if hasAnchor && !anchorsOf(readPage(target))[anchor] {
				t.Errorf("%s links to %s, which has no such heading", filepath.Base(path), link)
			}
		}
	}
	if checked == 0 {
		t.Error("no page has a link")
	}
}

func TestDocsAreAllListedInTheREADME(t *testing.T) {
	readme := readPage(repository + "/README.md")
	for _, path := range allPages() {
		if name := filepath.Base(path); name != "README.md" && !strings.Contains(readme, "](docs/"+name+")") {
			t.Errorf("the README does not link to %s", name)
		}
	}
}
