package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/proven"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// Totals adds up a group of runs. For the calls to one tool or model, only its
// Counts are set.
type Totals struct {
	// Traces counts the runs.
	Traces    int64 `json:"traces,omitzero"`
	Closed    int64 `json:"closed,omitzero"`
	Succeeded int64 `json:"succeeded,omitzero"`
	Failed    int64 `json:"failed,omitzero"`
	// Unjudged counts the runs that were closed by something which cannot say how they went.
	Unjudged int64 `json:"unjudged,omitzero"`
	// DurationMS is the sum over the closed runs whose times are known, which Timed counts.
	Timed      int64 `json:"timed,omitzero"`
	DurationMS int64 `json:"duration_ms,omitzero"`
	// Faulty counts the runs with an event that failed its check.
	Faulty int64 `json:"faulty,omitzero"`
	run.Counts
}

// Calls counts the calls to tools and to models.
func (t Totals) Calls() int64 { return t.ToolCalls + t.ModelCalls }

// ErrorRate returns the share of the calls that failed, or 0 if there are none.
func (t Totals) ErrorRate() float64 { return float64(t.Errors) / float64(max(t.Calls(), 1)) }

// SuccessRate returns the share that succeeded of the runs whose outcome is known, and
// whether there are any.
func (t Totals) SuccessRate() (share float64, known bool) {
	judged := t.Closed - t.Unjudged
	return float64(t.Succeeded) / float64(max(judged, 1)), judged > 0
}

// MeanDuration returns how long the closed runs took on average, or 0 if that is not known.
func (t Totals) MeanDuration() time.Duration {
	meanMS := float64(t.DurationMS) / float64(max(t.Timed, 1))
	return time.Duration(meanMS * float64(time.Millisecond)).Round(time.Millisecond)
}

// add adds o to t if sign is +1, and takes it away if sign is -1.
func (t *Totals) add(sign int64, o *Totals) {
	t.Traces += sign * o.Traces
	t.Closed += sign * o.Closed
	t.Succeeded += sign * o.Succeeded
	t.Failed += sign * o.Failed
	t.Unjudged += sign * o.Unjudged
	t.Timed += sign * o.Timed
	t.DurationMS += sign * o.DurationMS
	t.Faulty += sign * o.Faulty
	t.Add(sign, o.Counts)
}

// Group is the totals under one name. The name is empty for what has none, such as
// a tool call among the models, or an erased run among the users.
type Group struct {
	Name string
	// Second is its name in the second of two divisions.
	Second string
	Totals
	Durations *Percentiles
}

// Percentiles are of the durations of the closed runs whose times are known. They are nil
// if there are none, and unless they come from [Store.TimedStats].
type Percentiles struct{ P50, P95 time.Duration }

// percentilesOf goes by the nearest rank, so that each is the duration of a real run.
func percentilesOf(durations []time.Duration) *Percentiles {
	if len(durations) == 0 {
		return nil
	}
	slices.Sort(durations)
	at := func(percent int) time.Duration { return durations[(len(durations)*percent+99)/100-1] }
	return &Percentiles{at(50), at(95)}
}

// Stats is the totals of some runs.
type Stats struct {
	Totals
	Durations *Percentiles
	// Groups holds each division that was asked for. Periods are in the order of the
	// calendar, and other groups are sorted by cost and then by calls. The group with no
	// name comes last.
	Groups map[By][]Group
}

// Err returns a [*ledger.TamperError] if the totals cannot be relied on.
func (s *Stats) Err() error {
	if s.Faulty == 0 {
		return nil
	}
	problem := fmt.Sprintf("the totals take in %s with an event that failed its check", text.Count(s.Faulty, "trace"))
	return ledger.Tampered(ledger.Fault{Problem: problem})
}

// Stats adds up the runs that pass f, and divides them in the given ways, with days in
// zone. A call belongs to its own day and agent, and a run to those of its start.
func (s *Store) Stats(ctx context.Context, f Filter, zone *time.Location, by ...By) (Stats, error) {
	plans, sums := plansOf(by), newSums(zone)
	uncounted := func(p plan) bool { return !p.isCounted(zone) }
	if f != (Filter{}) || !caller.Of(ctx).May(caller.ReadAll) || slices.ContainsFunc(plans, uncounted) {
		return s.addUp(ctx, &f, sums, plans)
	}
	err := s.newView(ctx, everyTrace).run(func(x entries) error {
		x.readCounters(sums.counters, plans)
		return nil
	})
	if err != nil {
		return Stats{}, err
	}
	return sums.stats(plans), nil
}

// TimedStats is [Store.Stats] with the percentiles of duration. For those it must go through
// every run, where totals of the whole store can be had at once.
func (s *Store) TimedStats(ctx context.Context, f Filter, zone *time.Location, by ...By) (Stats, error) {
	sums := newSums(zone)
	sums.durations = map[counter][]time.Duration{}
	return s.addUp(ctx, &f, sums, plansOf(by))
}

func (s *Store) addUp(ctx context.Context, f *Filter, sums *sums, plans []plan) (Stats, error) {
	var shares []share
	for row, err := range s.every(ctx, *f, rows) {
		if err != nil {
			return Stats{}, err
		}
		shares = row.appendShares(shares[:0], f, row.Subtotals, run.Quarter)
		if f.straddles(shares) {
			if shares, err = s.exactShares(f, row, shares); err != nil {
				return Stats{}, err
			}
		}
		sums.add(row, shares, plans)
	}
	return sums.stats(plans), nil
}

// exactShares reads a run at the edge of f's period, since only its steps tell which side
// they lie on. It returns the rough shares of one that is erased or very long.
func (s *Store) exactShares(f *Filter, row *Summary, rough []share) ([]share, error) {
	summary, err := s.Summary(row.ID)
	if err != nil || summary.Erased() || summary.Sealed() > roundEvents || !slices.Equal(summary.Senders, row.Senders) {
		return rough, err
	}
	read, faults, err := s.Read(summary, run.Brief)
	if err != nil {
		return nil, err
	}
	var steps []run.Subtotal
	for i := range read.Steps {
		steps = append(steps, read.SubtotalsOf(i)...)
	}
	summary.Faults = slices.Concat(summary.Faults, row.Faults, faults)
	return summary.shares(f, steps, time.Nanosecond), nil
}

// A counter names one group of a division. The zero counter names the whole.
type counter struct {
	by           By
	name, second string
}

func (c counter) key() []byte { return []byte(string(counterKeys) + string(c.by) + "=" + c.name) }

// counters holds totals in memory.
type counters map[counter]*Totals

// add adds a run as the catalog counts it.
func (c counters) add(s *Summary) {
	if !s.Housekeeping {
		(&sums{counters: c, zone: time.UTC}).add(s, s.shares(new(Filter), s.Subtotals, run.Quarter), countedPlans)
	}
}

// sums holds an answer while it is added up.
type sums struct {
	counters  counters
	zone      *time.Location
	durations map[counter][]time.Duration // nil if they are not wanted
}

func newSums(zone *time.Location) *sums { return &sums{counters: counters{}, zone: zone} }

func (m *sums) add(s *Summary, shares []share, plans []plan) {
	for i := range shares {
		part := &shares[i]
		m.addTo(counter{}, s, part)
		for i := range plans {
			if p := &plans[i]; !part.isRun || !p.ofCalls {
				m.addTo(p.counterOf(s, part, m.zone), s, part)
			}
		}
	}
}

func (m *sums) addTo(of counter, s *Summary, part *share) {
	totals := m.counters[of]
	if totals == nil {
		totals = new(Totals)
		m.counters[of] = totals
	}
	totals.add(+1, &part.Totals)
	if m.durations != nil && part.Timed > 0 {
		m.durations[of] = append(m.durations[of], s.Duration())
	}
}

func (m *sums) stats(plans []plan) Stats {
	stats := Stats{*cmp.Or(m.counters[counter{}], new(Totals)), percentilesOf(m.durations[counter{}]), map[By][]Group{}}
	for _, p := range plans {
		groups := []Group{}
		for of, totals := range m.counters {
			noCall := totals.Calls() == 0 && totals.Spend == run.Spend{}
			if of.by == p.by && (!noCall || !p.ofCalls) {
				groups = append(groups, Group{of.name, of.second, *totals, percentilesOf(m.durations[of])})
			}
		}
		p.sort(groups)
		stats.Groups[p.by] = groups
	}
	return stats
}

// sort keeps together the groups that have the same first name.
func (p *plan) sort(groups []Group) {
	firsts := make(map[string]*Totals, len(groups))
	for i := range groups {
		if firsts[groups[i].Name] == nil {
			firsts[groups[i].Name] = new(Totals)
		}
		firsts[groups[i].Name].add(+1, &groups[i].Totals)
	}
	compare := func(d division, a, b string, ofA, ofB *Totals) int {
		switch {
		case a == "" || b == "":
			return cmp.Compare(b, a)
		case d.by.OfTime():
			return cmp.Compare(a, b)
		}
		return cmp.Or(cmp.Compare(ofB.Cost, ofA.Cost), cmp.Compare(ofB.Calls(), ofA.Calls()), cmp.Compare(a, b))
	}
	slices.SortFunc(groups, func(a, b Group) int {
		if a.Name != b.Name {
			return compare(p.parts[0], a.Name, b.Name, firsts[a.Name], firsts[b.Name])
		}
		return compare(p.parts[len(p.parts)-1], a.Second, b.Second, &a.Totals, &b.Totals)
	})
}

// count adds a run to the stored counters, or takes it out.
func (x entries) count(sign int64, s *Summary) {
	own := counters{}
	own.add(s)
	for of, share := range own {
		totals := proven.Edit[Totals](x.Table, of.key())
		totals.add(sign, share)
		if *totals == (Totals{}) {
			x.Table.Remove(of.key())
		}
	}
}

func (x entries) readCounters(into counters, plans []plan) {
	for _, p := range append([]plan{{}}, plans...) {
		prefix := counter{by: p.by}.key()
		for key, value := range x.Table.Ascend(prefix, prefix) {
			into[counter{by: p.by, name: string(key[len(prefix):])}] = new(proven.Decode[Totals](x.Table, key, value))
		}
	}
}
