package comparison

// A Kind is one heading under which calls are listed, in a terminal and on a page.
type Kind struct {
	Title, Meaning string
	// Stands says that its calls are findings that fail a gate, and Open that they could be.
	Stands, Open bool
	// Asked says that what is to be told of its calls is how their requests changed.
	Asked bool
	Holds func(Call) bool
}

// Kinds returns the kinds, the gravest first. Only the last shares calls with others.
func Kinds() []Kind {
	return []Kind{
		{
			Title:   "Root findings",
			Meaning: "The first call of each run at which the new set-up did something else.", Stands: true,
			Holds: func(c Call) bool { return c.Class.Stands() && !c.Consequent },
		},
		{
			Title:   "Follows them",
			Meaning: "These come after a run's first finding, and may only follow from it.", Stands: true,
			Holds: func(c Call) bool { return c.Consequent },
		},
		{
			Title:   "Could not be evaluated",
			Meaning: "Nothing is known of these calls, so they do not count as unchanged.", Open: true,
			Holds: func(c Call) bool { return !c.Class.Judged() },
		},
		{
			Title:   "Not told apart from noise",
			Meaning: "The answer differed, but asking both set-ups again did not show that the change is the cause.",
			Holds:   func(c Call) bool { return c.Class == Unstable },
		},
		{
			Title: "Other words", Meaning: "The same action, in different words.",
			Holds: func(c Call) bool { return c.Class == Cosmetic },
		},
		{
			Title:   "Other requests that the program changed",
			Meaning: "The model was asked something else, and no finding came of it.",
			Asked:   true,
			Holds:   func(c Call) bool { return c.Asked != "" && !c.Class.Stands() },
		},
	}
}
