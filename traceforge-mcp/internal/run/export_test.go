package run

// ContinueWithin is [Continue] with a window of another size.
func ContinueWithin(events int, from *Bookmark, added []Ref, load Loader) (Figures, Story, *Bookmark, error) {
	return sizes{behind: events, ahead: events}.read(from, added, load)
}
