package web

import "agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"

// Case is the page that saves a run as a case, and shows the file first.
type Case struct {
	Frame
	ID string
	// Replace holds the texts to put stand-ins for, one to a line.
	Replace string
	// Name is the file's, and Notes are what its maker should be told.
	Name, File string
	Notes      []string
	// Problem says why the texts could not be replaced.
	Problem string
}

func (*Case) template() string { return "case.html" }

// Preview returns the file, as far as a page holds it.
func (p *Case) Preview() string { return text.Shorten(p.File, 256<<10) }
