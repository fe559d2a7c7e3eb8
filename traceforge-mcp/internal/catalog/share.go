package catalog

import (
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// A share is a part of what a run adds to totals: some of its steps, or the run itself.
// The shares of a run add up to its totals, so every division adds up to the whole.
type share struct {
	run.Group
	// when is the stretch of time in which its steps began.
	when extent
	// isRun marks the share that counts the run, and none of its steps.
	isRun bool
	Totals
}

// dated returns the naming of a division by when a share's steps began. name must be no
// finer than a day.
func dated(name func(time.Time) string) func(*Summary, *share, *time.Location) string {
	return func(_ *Summary, part *share, zone *time.Location) string {
		if part.when == undated {
			return ""
		}
		return name(time.Unix(0, part.when.first).In(zone))
	}
}

// undated is the extent of a run whose times were not recorded. It lies in no period.
var undated = extent{-1, -1}

// shares returns those of the run's steps that fit f's agent and period, after one for
// the run itself, or nil if nothing of the run fits. A row covers width from its time on.
//
// The run is counted under its own agent and its start or, if those do not fit, under
// the first of its steps that does.
func (s *Summary) shares(f *Filter, rows []run.Subtotal, width time.Duration) []share {
	return s.appendShares(make([]share, 0, 1+len(rows)), f, rows, width)
}

// appendShares is [Summary.shares], made in the room of an empty slice.
func (s *Summary) appendShares(all []share, f *Filter, rows []run.Subtotal, width time.Duration) []share {
	whole := s.extent()
	own := func(at int64) share {
		return share{Group: run.Group{Agent: s.Agent, Sender: s.firstSender()}, when: extent{at, at}}
	}
	all = append(all, own(whole.first))
	for _, row := range rows {
		// A review comes after the run's last step, and does not make the run last longer.
		first := nanoseconds(row.Time)
		when := extent{whole.nearest(first), whole.nearest(first + int64(width) - 1)}
		if part := (share{Group: row.Group, when: when, Totals: Totals{Counts: row.Counts}}); f.fits(&part) {
			all = append(all, part)
		}
	}

	last := own(whole.last)
	switch {
	case f.fits(&all[0]):
	case len(all) > 1:
		all[0].Agent, all[0].when = all[1].Agent, all[1].when
	case f.fits(&last):
		all[0] = last
	default:
		return nil
	}
	all[0].isRun, all[0].Totals = true, s.asOneRun()
	return all
}

func (f *Filter) fits(part *share) bool {
	return Is(part.Agent, f.Agent) && part.when.overlaps(f.extent())
}

// straddles reports whether some of the shares lie partly outside f's period.
func (f *Filter) straddles(shares []share) bool {
	period := f.extent()
	return slices.ContainsFunc(shares, func(part share) bool {
		return part.when.first < period.first || part.when.last > period.last
	})
}

// asOneRun returns what the run adds to totals beside its steps.
func (s *Summary) asOneRun() Totals {
	t := Totals{Traces: 1}
	if s.Outcome != "" {
		t.Closed = 1
	}
	if s.Outcome != "" && !s.Undated {
		t.Timed, t.DurationMS = 1, min(s.Duration(), event.MaxDuration).Milliseconds()
	}
	switch s.Outcome {
	case event.Success:
		t.Succeeded = 1
	case event.Failure:
		t.Failed = 1
	case event.Ended:
		t.Unjudged = 1
	}
	if len(s.Faults) > 0 {
		t.Faulty = 1
	}
	return t
}

// agents returns each agent that took a step of the run, some more than once.
func (s *Summary) agents() []string {
	names := []string{s.Agent}
	for _, row := range s.Subtotals {
		if row.Agent != s.Agent && row.Agent != names[len(names)-1] {
			names = append(names, row.Agent)
		}
	}
	return names
}

// firstSender returns the sender that the run itself is counted under.
func (s *Summary) firstSender() string {
	if len(s.Senders) == 1 {
		return s.Senders[0]
	}
	if i := slices.IndexFunc(s.Subtotals, func(row run.Subtotal) bool { return row.Reviews == 0 }); i >= 0 {
		return s.Subtotals[i].Sender
	}
	return ""
}

// tools and models return the name of each that was called, some more than once.
func (s *Summary) tools() (names []string) {
	for i := range s.Subtotals {
		if row := &s.Subtotals[i]; row.Tool != "" || row.ToolCalls > 0 {
			names = append(names, row.Tool)
		}
	}
	return names
}

func (s *Summary) models() (names []string) {
	for i := range s.Subtotals {
		if row := &s.Subtotals[i]; row.Model != "" || row.ModelCalls > 0 {
			names = append(names, row.Model)
		}
	}
	return names
}

// extent returns when the run's first and last steps began.
func (s *Summary) extent() extent {
	if s.Undated {
		return undated
	}
	first := nanoseconds(s.Started)
	return extent{first, max(first, nanoseconds(s.Latest))}
}
