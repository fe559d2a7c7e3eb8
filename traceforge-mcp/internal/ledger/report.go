package ledger

import "fmt"

// Progress is told, now and then, how many of a store's events are done.
type Progress func(done, total int64)

// Reporter tells the user of what a call does beside its job. Either field may be nil.
type Reporter struct {
	// Notice is given a message of one line.
	Notice func(message string)
	// Progress starts a progress bar for work that takes more than a moment.
	Progress func(label string) (update Progress, finish func())
}

// ReportTo sets the ledger's reporter. It must be called before the ledger is used.
func (l *Ledger) ReportTo(r Reporter) { l.reporter = r }

// Notify gives the reporter a message, unless it has had that one.
func (l *Ledger) Notify(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if _, given := l.notices.LoadOrStore(message, true); !given && l.reporter.Notice != nil {
		l.reporter.Notice(message)
	}
}

// LongWork returns a progress bar, which is shown from its first update on.
func (l *Ledger) LongWork(label string) (update Progress, finish func()) {
	var shown Progress
	remove := func() {}
	update = func(done, total int64) {
		if l.reporter.Progress == nil {
			return
		}
		if shown == nil {
			shown, remove = l.reporter.Progress(label)
		}
		shown(done, total)
	}
	return update, func() { remove() }
}
