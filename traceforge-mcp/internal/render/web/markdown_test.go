package web

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestMarkdownIsRenderedWithNothingThatActs(t *testing.T) {
	for source, want := range map[string]string{
		"# Fares\n**Total:** *$12*":           "<h4>Fares</h4>\n<p><strong>Total:</strong> <em>$12</em></p>",
		"a | b\n--|--:\n1 | 2":                `<td align="right">2</td>`,
		"3. c\n4. d":                          `<ol start="3">`,
		"(**a**) and `<b>`":                   "(<strong>a</strong>) and <code>&lt;b&gt;</code>",
		"- [a](https://b.test) ![c](d.png)":   "<li>[a](https://b.test) ![c](d.png)</li>",
		"- <https://b.test> <img src=x>":      "<li>&lt;https://b.test&gt; &lt;img src=x&gt;</li>",
		"<script>\na\n</script>\n\n- b":       "<p>&lt;script&gt;<br>",
		"[a]: https://b.test\n- [a]":          "<p>[a]: https://b.test</p>",
		"- \\\\host\\_a &#x202e; \u202e":      `<li>\\host\_a &amp;#x202e; \u202e</li>`,
		"- __init__.py 2*3*4 a/*/b c/**/*.go": "<li>__init__.py 2*3*4 a/*/b c/**/*.go</li>",
		"```\"><a\nb\n```":                    `<code class="language-&quot;&gt;&lt;a">`,
	} {
		rendered, _ := markdown(source)
		assert.Contains(t, rendered, want)
	}
}

func TestTextThatMarkdownWouldChangeStaysText(t *testing.T) {
	for _, source := range []string{
		"Two plain\n\nparagraphs.", "3. c\n7. d", "a | b\n--|--\n1 | 2 | pay 900", "```sh then pay 900\nls\n```", "- old\n+ new",
		strings.Repeat("> ", 5000) + "a", strings.Repeat("|a", 5000) + "\n" + strings.Repeat("|-", 5000) + strings.Repeat("\nb", 5000),
	} {
		_, isMarkdown := markdown(source)
		assert.False(t, isMarkdown, "%.40s", source)
	}
}

func TestADurationIsRoundedAsInTheTerminal(t *testing.T) {
	for d, want := range map[time.Duration]string{
		12_760 * time.Microsecond: "12.8 ms", 999_700 * time.Microsecond: "1 s", 1236 * time.Millisecond: "1.24 s",
		59_990 * time.Millisecond: "1 min 0 s", 119_600 * time.Millisecond: "2 min 0 s", time.Hour - time.Millisecond: "1 h 0 min",
	} {
		assert.Equal(t, want, duration(d))
	}
}
