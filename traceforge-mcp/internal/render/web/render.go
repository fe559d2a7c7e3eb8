// Package web shapes answers as pages for a browser, and as reports that stand
// alone. It reads no store and serves nothing: httpserver/viewer does both.
//
// The pages run no script and load nothing. Their content security policy admits
// only their own style sheet, and images that lie in the page itself.
package web

import (
	"bufio"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"
	"sync"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/outline"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

//go:embed templates
var templateFiles embed.FS

//go:embed style.css
var styleSheet string

// Policy returns the content security policy of every page.
var Policy = sync.OnceValue(func() string {
	// A browser hashes the sheet with LF line ends, however it was checked out.
	sum := sha256.Sum256([]byte(strings.ReplaceAll(styleSheet, "\r\n", "\n")))
	return fmt.Sprintf("default-src 'none'; style-src 'sha256-%s'; img-src data:; form-action 'self'; base-uri 'none'",
		base64.StdEncoding.EncodeToString(sum[:]))
})

// html/template keeps recorded text from becoming markup, but not from
// reordering what is around it. So the templates pass all of it through line,
// brief or lines, and put it in an element that isolates its direction.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"policy":     Policy,
		"styleSheet": func() template.CSS { return template.CSS(styleSheet) },
		"line":       func(v any) string { return text.Line(fmt.Sprint(v)) },
		"brief":      brief,
		"lines":      lines,
		"readable":   func(s string) string { return text.WithoutColour(text.Unescape(s)) },
		"link":       Link,
		"runLink":    runLink,
		"count":      count,
		"plural":     plural,
		"money":      money,
		"spent":      spent,
		"tokens":     tokens,
		"duration":   duration,
		"moment":     moment,
		"instant":    instant,
		"tone":       tone,
		"meaning":    meaning,
		"ruling":     outline.RunRuling,
		"score":      outline.Score,
		"rowMarks":   outline.RowMarks,
		"title":      title,
		"words":      words,
		"calls":      func(n run.Counts) int64 { return n.ToolCalls + n.ModelCalls },
	}).ParseFS(templateFiles, "templates/*.html"))
})

// Frame is what surrounds a page.
type Frame struct {
	// Who is the name of the token that the reader signed in with, if any.
	Who string
	// Command is how to run the recorder on this store, as in "traceforge-mcp --home x".
	// It is empty unless the reader is an admin.
	Command string
	// Server is the server's address, if the reader may record to it and see only those runs.
	Server string
	// Version and Written are set if the page is a report: a file that stands alone,
	// with no link that leads out of it.
	Version string
	Written time.Time
}

// Report reports whether the page is a report.
func (f *Frame) Report() bool { return !f.Written.IsZero() }

// In returns the links to the sections that the reader can open, for a page in the given one.
func (f *Frame) In(section string) []tab { //revive:disable-line:unexported-return For templates alone.
	tabs := []tab{
		{"Runs", new(Link("/")), section == "runs"},
		{"Calls", new(Link("/calls")), section == "calls"},
		{"Cost", new(Link("/cost")), section == "cost"},
	}
	if f.Server == "" { // a comparison is of everyone's runs
		tabs = append(tabs, tab{"Changes", new(Link("/changes")), section == "changes"})
	}
	return tabs
}

// Page is one of this package's pages.
type Page interface {
	template() string
	frame() *Frame
	// failure returns what went wrong in reading while the page was written.
	failure() error
}

func (f *Frame) frame() *Frame  { return f }
func (f *Frame) failure() error { return nil }

// Write writes a page. After an error, what was written is not a whole page.
func Write(w io.Writer, frame Frame, page Page) error {
	*page.frame() = frame
	buffered := bufio.NewWriter(w)
	if err := templates().ExecuteTemplate(buffered, page.template(), page); err != nil {
		return err
	}
	if err := page.failure(); err != nil {
		return err
	}
	return buffered.Flush()
}

// Problem is a page that says why a request could not be met.
type Problem struct {
	Frame
	Title, Message, Hint string
}

func (*Problem) template() string { return "problem.html" }
