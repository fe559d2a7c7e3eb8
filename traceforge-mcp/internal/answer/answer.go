// Package answer holds the commands that read a store: list, calls, stats, show and export.
//
// Each is a [Question], which is plain data and names no file. The command line puts it to
// the store on this machine or, with [Ask], to a team's server, whose [Handler] runs the
// same code. So both print the same.
package answer

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
)

// Source is a store that answers.
type Source struct {
	*catalog.Store
	// Name says where it is, to the one who asks. Version is that of the program.
	Name, Version string
}

// A Question is one command with its arguments.
type Question interface {
	// Answer writes the command's output, from the runs that the caller in ctx may see. Its
	// notes are for standard error, and hold even beside an error. They may quote recorded text.
	Answer(ctx context.Context, from Source, out io.Writer) (notes []string, err error)
	command() string
}

// VerdictError says that a run was shown, and that it was tampered with.
type VerdictError struct{ Err error }

func (e *VerdictError) Error() string { return e.Err.Error() }
func (e *VerdictError) Unwrap() error { return e.Err }

// Filters is what a user gave for the catalog's filters.
type Filters struct {
	// Given is by the name of the field.
	Given           map[string]string
	Zone            string
	All, Everywhere bool
}

// Parse leaves it to the caller to check that each value is among its choices.
func (f Filters) Parse() (catalog.Filter, *time.Location, error) {
	for name := range f.Given {
		if !slices.ContainsFunc(catalog.Fields(), func(field catalog.Field) bool { return field.Name == name }) {
			return catalog.Filter{}, nil, fmt.Errorf("this version has no filter %.30q", name)
		}
	}
	zone, err := catalog.ParseZone(f.Zone)
	if err != nil {
		return catalog.Filter{}, nil, err
	}
	filter, err := catalog.ParseFilter(func(name string) string { return f.Given[name] }, zone)
	filter.All, filter.Everywhere = f.All, f.Everywhere
	return filter, zone, err
}

// Format is the form of a list or of totals. The empty one is a table for a person.
type Format string

// The formats for a program.
const (
	JSON Format = "json"
	CSV  Format = "csv"
)
