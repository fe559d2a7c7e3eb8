package web

import (
	"bytes"
	"html/template"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer/html"
	source "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
)

// maxMarkdown is the longest text that is shown as Markdown.
const maxMarkdown = 64 << 10

// deeplyNested matches a line in sixteen lists or quotations.
var deeplyNested = lazy.Regexp(`(?m)^(?:[ \t]*(?:>|[-+*][ \t]|\d+[.)][ \t])){16}`)

// tooIntricate reports whether the work on s, or its page, could grow faster than s does.
// A table's short rows are filled out to the width of its first.
func tooIntricate(s string) bool {
	columns, rows := 0, 0
	for line := range strings.Lines(s) {
		columns, rows = max(columns, strings.Count(line, "|")), rows+1
	}
	return columns*rows > len(s) || deeplyNested().MatchString(s)
}

// converter has no parser for HTML, links or images, so those stay the text that they are.
var converter = sync.OnceValue(func() goldmark.Markdown {
	syntax := parser.NewParser(
		parser.WithBlockParsers(
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized(parser.NewListParser(), 300),
			util.Prioritized(parser.NewListItemParser(), 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized(parser.NewBlockquoteParser(), 800),
			util.Prioritized(parser.NewParagraphParser(), 1000),
		),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 100),
			util.Prioritized(stars{parser.NewEmphasisParser()}, 500),
		),
	)
	return goldmark.New(
		goldmark.WithParser(syntax),
		goldmark.WithExtensions(extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))),
		goldmark.WithRendererOptions(html.WithHardWraps(), html.WithWriter(literal{html.DefaultWriter})),
	)
})

// literal writes backslashes and entities as they are. Resolving them would lose parts of
// paths, and let a text spell a character that [lines] has to escape.
type literal struct{ html.Writer }

func (l literal) Write(w util.BufWriter, text []byte) { l.RawWrite(w, text) }

// stars reads emphasis, but leaves alone the marks in __init__.py, 2*3*4 and src/*/test.
type stars struct{ parser.InlineParser }

func (stars) Trigger() []byte { return []byte{'*'} }

func (s stars) Parse(parent ast.Node, block source.Reader, context parser.Context) ast.Node {
	line, segment := block.PeekLine()
	rest := bytes.TrimLeft(line, "*")
	before, after := block.PrecendingCharacter(), ' '
	if len(rest) > 0 {
		after = rune(rest[0])
	}
	inWord := func(r rune) bool { return r < unicode.MaxASCII && isWord(r) }
	multiplies := (inWord(before) || before == ')') && (inWord(after) || after == '(')
	n := len(line) - len(rest)
	if multiplies || before == '/' || after == '/' {
		block.Advance(n)
		return ast.NewTextSegment(segment.WithStop(segment.Start + n))
	}
	return s.InlineParser.Parse(parent, block, context)
}

func isWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// markdown renders s. It reports false if s has no markup, or if its rendering would drop
// or change a word or a figure, as that of a table's extra cells or a list's numbers can.
func markdown(s string) (_ template.HTML, isMarkdown bool) {
	if len(s) > maxMarkdown || tooIntricate(s) {
		return "", false
	}
	s = lines(s)
	text := []byte(s)
	document := converter().Parser().Parse(source.NewReader(text))
	survey := survey{text: text, numbers: map[ast.Node]int{}}
	_ = ast.Walk(document, survey.visit) // which returns no error
	if !survey.hasMarkup || survey.hasSigns || wordsOf(survey.shown.String()) != wordsOf(s) {
		return "", false
	}
	var rendered strings.Builder
	err := converter().Renderer().Render(&rendered, text, document)
	return template.HTML(rendered.String()), err == nil // all of the text in it has been escaped
}

// survey finds what a document would show.
type survey struct {
	text    []byte
	shown   strings.Builder
	numbers map[ast.Node]int // of each list's next item
	// hasSigns says that a list's items start with a plus, as the lines of a diff do.
	hasMarkup, hasSigns bool
}

func (s *survey) visit(node ast.Node, entering bool) (ast.WalkStatus, error) {
	if !entering {
		return ast.WalkContinue, nil
	}
	kind := node.Kind()
	s.hasMarkup = s.hasMarkup || kind != ast.KindDocument && kind != ast.KindParagraph && kind != ast.KindText
	switch node := node.(type) {
	case *ast.Heading: // which must rank below the page's own
		node.Level = min(node.Level+3, 6)
	case *ast.Text:
		s.shown.Write(node.Value(s.text))
	case *ast.CodeBlock:
		s.shown.Write(node.Lines().Value(s.text))
	case *ast.FencedCodeBlock:
		s.shown.Write(node.Language(s.text))
		s.shown.Write(node.Lines().Value(s.text))
	case *ast.List:
		s.hasSigns = s.hasSigns || node.Marker == '+'
		if node.IsOrdered() {
			s.numbers[node] = node.Start
		}
	case *ast.ListItem:
		if number, ordered := s.numbers[node.Parent()]; ordered {
			s.shown.WriteString(strconv.Itoa(number))
			s.numbers[node.Parent()]++
		}
	}
	return ast.WalkContinue, nil
}

func wordsOf(s string) string {
	return strings.Join(strings.FieldsFunc(s, func(r rune) bool { return !isWord(r) }), "")
}
