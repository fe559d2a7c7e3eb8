package ci

import (
	"fmt"
	"io"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
)

const (
	// maxMarkdown is within the 65,536 characters that GitHub takes in a comment.
	maxMarkdown = 60_000
	maxBlock    = 6_000
	maxName     = 300
)

// WriteMarkdown writes r in at most about 60 kB, with what did not pass first. Text
// that may have been recorded is written only as code, where it cannot be a link, an
// image, markup or a mention.
func (r *Report) WriteMarkdown(w io.Writer) error {
	var page strings.Builder
	fmt.Fprintf(&page, "## %s: %d passed, %d failed", r.Title, r.count(Passed), r.count(Failed))
	if n := r.count(Unchecked); n > 0 {
		fmt.Fprintf(&page, ", %d not checked", n)
	}
	page.WriteString("\n" + block(r.Summary))

	leftOut := 0
	for _, outcome := range []Outcome{Failed, Unchecked, Passed} {
		for _, c := range r.Checks {
			if c.Outcome != outcome {
				continue
			}
			section := c.markdown()
			if leftOut > 0 || page.Len()+len(section) > maxMarkdown {
				leftOut++
				continue
			}
			page.WriteString(section)
		}
	}
	if leftOut > 0 {
		fmt.Fprintf(&page, "\nThis list is cut, and lacks %s.\n", text.Count(leftOut, "more result"))
	}
	_, err := io.WriteString(w, page.String())
	return err
}

func (c Check) markdown() string {
	heading := map[Outcome]string{Failed: "### Failed:", Unchecked: "### Not checked:", Passed: "Passed:"}[c.Outcome]
	return fmt.Sprintf("\n%s %s\n%s", heading, span(c.Name), block(text.Join("\n", c.Message, c.Detail)))
}

func span(s string) string {
	s = text.Shorten(text.Line(s), maxName)
	ticks := fence(s, 1)
	return ticks + " " + s + " " + ticks
}

func block(s string) string {
	if s == "" {
		return ""
	}
	s = text.Shorten(text.Block(strings.TrimRight(s, "\n")), maxBlock)
	ticks := fence(s, 3)
	return "\n" + ticks + "text\n" + s + "\n" + ticks + "\n"
}

// fence returns at least the given number of backticks, and more than s has in a row.
func fence(s string, least int) string {
	run := 0
	for _, r := range s {
		if r != '`' {
			run = 0
			continue
		}
		run++
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}
