package run

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// overview is what a run's events say of it one at a time. Neither their order
// nor taking one in twice changes it.
//
// Each sender has an account of its own, and they are believed in the order in which
// they came to the run. So a later one fills in what is missing, and replaces nothing.
type overview struct {
	Channels        []event.Channel
	Accounts        map[string]account
	Sessions, Users map[string]bool
	Scores          []scored
	ScoresCut       bool
	Verdicts        map[string]verdict // by what they are about
}

// account is what one sender says of a run.
type account struct {
	// Came is when its first event was stored, and Joined the first that named a
	// coding agent's session for its trace to join.
	Came, Joined order
	// Opened says that it sent the first event of a trace.
	Opened bool
	// Coding says that it reports a coding agent's session.
	Coding, Housekeeping bool
	Story                candidates
}

// scored is a score with the step that it is about.
type scored struct {
	Score
	About string
	At    order
}

const maxScores = 100

func newOverview() overview {
	return overview{
		Accounts: map[string]account{}, Sessions: map[string]bool{},
		Users: map[string]bool{}, Verdicts: map[string]verdict{},
	}
}

func (o overview) clone() overview {
	clone := newOverview()
	clone.Channels, clone.Scores, clone.ScoresCut = slices.Clone(o.Channels), slices.Clone(o.Scores), o.ScoresCut
	maps.Copy(clone.Accounts, o.Accounts)
	maps.Copy(clone.Sessions, o.Sessions)
	maps.Copy(clone.Users, o.Users)
	maps.Copy(clone.Verdicts, o.Verdicts)
	return clone
}

// add takes in all the facts of an event.
func (o *overview) add(e *event.Event, all []*dialect.Facts) {
	if i, found := slices.BinarySearch(o.Channels, e.Channel); !found {
		o.Channels = slices.Insert(o.Channels, i, event.Channel(strings.Clone(string(e.Channel))))
	}
	if e.Kind == event.Review {
		o.addReview(e)
	}
	if e.Oversight() && e.Seq != 1 { // a comparison has a trace of its own
		return
	}
	stored := order{e.Recorded.UnixNano(), e.Seq}
	a, known := o.Accounts[e.Sender]
	if !known || stored.compare(a.Came) < 0 {
		a.Came = stored
	}
	a.Opened = a.Opened || e.Seq == 1
	for _, f := range all {
		if f.Joins != "" && (a.Joined == order{} || stored.compare(a.Joined) < 0) {
			a.Joined = stored
		}
		a.Coding, a.Housekeeping = a.Coding || f.Coding != nil, a.Housekeeping || f.Housekeeping
		a.Story.add(f)
		include(o.Sessions, f.Session, f.Joins)
		include(o.Sessions, f.Sessions...)
		include(o.Users, f.Users...)
		if !f.Presumed {
			include(o.Users, f.User)
		}
		if f.Score != nil {
			o.addScore(scored{
				*f.Score, id(cmp.Or(f.ParentID, f.ResponseID) + " " + e.Sender), order{f.Time.UnixNano(), e.Seq},
			})
		}
	}
	o.Accounts[strings.Clone(e.Sender)] = a
}

func include(set map[string]bool, names ...string) {
	for _, name := range names {
		if !set[name] && strings.TrimSpace(name) != "" {
			set[strings.Clone(strings.ToValidUTF8(name, "\uFFFD"))] = true
		}
	}
}

func (o *overview) addScore(s scored) {
	s.Name, s.Label = id(s.Name), id(s.Label)
	same := slices.IndexFunc(o.Scores, func(old scored) bool { return old.Name == s.Name && old.About == s.About })
	switch {
	case same < 0:
		o.Scores = append(o.Scores, s)
	case o.Scores[same].At.compare(s.At) < 0:
		o.Scores[same] = s
	}
	slices.SortFunc(o.Scores, func(a, b scored) int { return cmp.Or(a.At.compare(b.At), cmp.Compare(a.Name, b.Name)) })
	if len(o.Scores) > maxScores {
		o.Scores, o.ScoresCut = o.Scores[1:], true
	}
}

// senders lists the run's senders in the order in which they are believed. Those
// that opened a trace come first. A trace that joins a session came when it did so.
func (o *overview) senders() []string {
	came := func(a account) order {
		if a.Opened {
			return cmp.Or(a.Joined, a.Came)
		}
		return a.Came
	}
	return slices.SortedFunc(maps.Keys(o.Accounts), func(x, y string) int {
		a, b := o.Accounts[x], o.Accounts[y]
		return cmp.Or(falseFirst(b.Opened, a.Opened), came(a).compare(came(b)), cmp.Compare(x, y))
	})
}

// owner returns the account of the first sender, which alone says what kind of run it is.
func (o *overview) owner() account {
	if senders := o.senders(); len(senders) > 0 {
		return o.Accounts[senders[0]]
	}
	return account{}
}

// describe sets the part of a run's figures that it knows, and returns the story.
func (o *overview) describe(f *Figures) Story {
	owner := o.owner()
	f.Channels, f.Housekeeping = o.Channels, owner.Housekeeping
	if senders := slices.Sorted(maps.Keys(o.Accounts)); !slices.Equal(senders, []string{""}) {
		f.Senders = senders
	}

	joins := owner.Story.Joins.Text
	s := Story{Joins: joins, Session: joins, ScoresCut: o.ScoresCut, Verdicts: o.verdicts()}
	users, rootName := maps.Clone(o.Users), ""
	for _, sender := range o.senders() {
		c := o.Accounts[sender].Story
		include(users, c.User.Text)
		if o.Accounts[sender].Coding && !owner.Coding {
			continue // it speaks of a coding session of its own
		}
		s.Task = cmp.Or(s.Task, c.task())
		s.Answer = cmp.Or(s.Answer, c.answer())
		rootName = cmp.Or(rootName, c.RootName.Text)
		s.User = cmp.Or(s.User, c.User.Text)
		s.Project = cmp.Or(s.Project, c.Project.Text)
		s.Branch = cmp.Or(s.Branch, c.Branch.Text)
		s.Release, s.Error = cmp.Or(s.Release, c.Release.Text), cmp.Or(s.Error, c.Error.Text)
		if c.Joins.Text == "" {
			s.Session = cmp.Or(s.Session, c.Session.Text)
		}
	}
	s.Task = cmp.Or(s.Task, rootName)
	if f.Outcome != event.Failure && f.Outcome != event.Timeout {
		s.Error = ""
	}
	s.Sessions, s.Users = slices.Sorted(maps.Keys(o.Sessions)), slices.Sorted(maps.Keys(users))
	for _, score := range o.Scores {
		s.Scores = append(s.Scores, score.Score)
	}
	return s
}
