package verify

import (
	"fmt"
	"strings"
	"time"
)

// A PeriodSummary describes a valid folder.
type PeriodSummary struct {
	// Selection is what the signer says that the folder holds all of.
	Selection Selection `json:"selection"`
	// Through is the time up to which the folder is complete: the end of the period,
	// unless the export or a required witness's cosignature came before that.
	Through time.Time `json:"through"`
	// Independent says that completeness was checked against a saved checkpoint or a
	// witness's, which covers all the events. Otherwise it rests on the signer's word.
	Independent bool  `json:"independent"`
	LogSize     int64 `json:"log_size"`
	// Events counts those of all the runs, and Late and Erased the runs that are so.
	Events int64       `json:"events"`
	Late   int         `json:"late"`
	Erased int         `json:"erased"`
	Runs   []PeriodRun `json:"runs"`
	// Unlisted names the folder's files that nobody signed.
	Unlisted []string `json:"unlisted_files,omitempty"`
}

// A PeriodRun is one bundle of a folder.
type PeriodRun struct {
	File    string `json:"file"`
	TraceID string `json:"trace_id"`
	Events  int64  `json:"events"`
	// Selected says that the run's sealed events fit the selection. If not, the
	// signer added the run, and nothing shows that others like it were added too.
	Selected bool `json:"selected"`
	// Late says that some of it occurred in the period, and was recorded after it.
	Late bool `json:"late"`
	// Erased says that its content was erased, so that its bundle begins there.
	Erased bool `json:"erased"`
}

// summary says what a sound folder shows, or which required proof it lacks.
func (f *folderCheck) summary(required Required) (*Summary, error) {
	p := &PeriodSummary{
		Selection: f.statement.Selection, Through: f.statement.ExportedAt.UTC(),
		LogSize: f.listing.tree.Size(), Events: f.listing.events, Runs: f.runs, Unlisted: f.unlisted(),
	}
	s := &Summary{ArtifactType: TypePeriod, TenantID: f.statement.TenantID, KeyFingerprint: Fingerprint(f.key), Period: p}
	until := p.Selection.Until
	over := !until.IsZero() && !p.Through.Before(until)
	if over {
		p.Through = until.UTC()
	}

	if required.Saved != nil {
		note, err := f.againstSaved(*required.Saved)
		if err != nil {
			return nil, err
		}
		s.Notes = append(s.Notes, note)
		p.Independent = f.listing.held[required.Saved.Size] == p.Events
	}
	for i, t := range f.listing.testimonies {
		err := f.lacks(t, required.Attesters[i], over)
		if err != nil {
			return nil, fmt.Errorf("%w: the folder is signed, but %w: "+
				"ask the signer to get one with `traceforge-mcp checkpoint`, and to export again", ErrNotAttested, err)
		}
		s.Attestations = append(s.Attestations, t.Attestation)
		s.Notes = append(s.Notes, fmt.Sprintf("All %d event(s) %v.", p.Events, t.Attestation))
		if t.Kind != Cosignature {
			continue // an authority stamps whatever history it is shown
		}
		p.Independent = true
		s.Notes = append(s.Notes, "Nothing that the log held when that witness saw it is missing. A run that was recorded later would not show.")
		if !over && t.ExistedBy.Before(p.Through) {
			p.Through = t.ExistedBy
		}
	}
	if !over {
		s.Notes = append(s.Notes, "The period was not over, so the folder is complete only up to "+formatTime(p.Through)+".")
	}
	s.Notes = append(s.Notes, p.count()...)
	return s, nil
}

// againstSaved says how far a checkpoint that the caller saved covers the folder.
func (f *folderCheck) againstSaved(saved Checkpoint) (note string, _ error) {
	l := &f.listing
	switch {
	case saved.Origin != f.statement.TenantID:
		return "", fmt.Errorf("the folder is sound, but the saved checkpoint is of another log, %s", quote(saved.Origin))
	case saved.Size > l.tree.Size():
		return "", fmt.Errorf("the folder lists %d entries of the log, and the saved checkpoint has %d, "+
			"so runs may be missing: ask for a new export", l.tree.Size(), saved.Size)
	case l.held[saved.Size] == 0 && l.events > 0:
		return "", fmt.Errorf("the folder is sound, but the saved checkpoint of %d entries is older than all of its runs: "+
			"use one that was saved after the period", saved.Size)
	}
	return fmt.Sprintf("Nothing that the log held at the saved checkpoint is missing. It covers %d of the %d event(s), "+
		"and a run that was recorded after it would not show.", l.held[saved.Size], l.events), nil
}

// lacks says why an attester's best word is not enough. A cosignature from before
// the period's end is not, or the signer could cut the log there.
func (f *folderCheck) lacks(t testimony, attester Attester, periodOver bool) error {
	until := f.statement.Selection.Until.Truncate(time.Second) // a witness gives whole seconds
	switch {
	case t.ExistedBy.IsZero():
		return fmt.Errorf("it lacks %v", attester)
	case t.events < f.listing.events:
		return fmt.Errorf("%d of its %d event(s) lack %v", f.listing.events-t.events, f.listing.events, attester)
	case t.Kind == Cosignature && periodOver && t.ExistedBy.Before(until):
		return fmt.Errorf("it lacks %v from after the period, so runs that were recorded since %s may be missing",
			attester, formatTime(t.ExistedBy))
	}
	return nil
}

// count fills in p's counts, and returns the notes on them.
func (p *PeriodSummary) count() (notes []string) {
	var late, erased, added []string
	for _, run := range p.Runs {
		if run.Late {
			late = append(late, run.TraceID)
		}
		if run.Erased {
			erased = append(erased, run.TraceID)
		}
		if !run.Selected {
			added = append(added, run.TraceID)
		}
	}
	p.Late, p.Erased = len(late), len(erased)

	if !p.Independent {
		notes = append(notes, "That nothing is missing rests on the signer's word. "+
			"To check it, give a witness's key, or a checkpoint that you saved after the period.")
	}
	for _, group := range []struct {
		what  string
		names []string
	}{
		{"run(s) happened in the period, and were recorded late, after it", late},
		{"run(s) were erased, so their content is not here", erased},
		{"run(s) were added by the signer, though their sealed events do not fit the selection", added},
		{"file(s) are no part of what was signed, so anyone may have added them", p.Unlisted},
	} {
		if len(group.names) > 0 {
			notes = append(notes, fmt.Sprintf("%d %s: %s.", len(group.names), group.what, someNames(group.names)))
		}
	}
	return notes
}

// someNames lists the first few of names, and counts the rest.
func someNames(names []string) string {
	const most = 10
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, quoteIfOdd(name))
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(shown, ", ")
}
