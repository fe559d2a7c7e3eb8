package replay

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
)

// datedPrompts lets a prompt that tells the model today's date match its recording on a
// later day. A prompt is a text of the system's or the user's. Any other date must stay
// the same, as must every date in a tool's arguments or result.
type datedPrompts struct {
	recorded, now time.Time
	// byFrame holds the recorded prompts that have dates, by their text around those.
	// Of prompts that differ only in telling the time, it holds the first.
	byFrame map[string][]datedPrompt
	known   sync.Map // what lookUp has returned
}

type datedPrompt struct {
	text, frame string
	dates       []writtenDate
}

type writtenDate struct {
	text string
	// isCalledToday says that the words before it say so.
	isCalledToday bool
}

const months = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"

var datePatterns = sync.OnceValue(func() (p struct{ date, today, month, number *regexp.Regexp }) {
	const (
		weekday = `(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*`
		month   = `(?:` + months + `)[a-z]*\.?`
		day     = `\d\d?(?:st|nd|rd|th)?`
		date    = `\d{4}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.]\d{4}|` +
			month + ` +` + day + `,? \d{4}|` + day + `\.? (?:of )?` + month + `,? \d{4}`
		clock = `(?:T|,? |,? at )\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m\b)?`
	)
	p.date = regexp.MustCompile(`(?i)\b(?:` + weekday + `,? (?:the )?)?(` + date + `)(?:` + clock + `)?(?:,? \(?` + weekday + `day\b)?`)
	p.today = regexp.MustCompile(`(?i)(?:today|\bnow|(?:current|today's)[ _]?(?:utc |local )?(?:date|time|day)(?: and time|time)?|` +
		`(?:^|[\n.] *)(?:the )?date)(?:\W|\bis\b)*$`)
	p.month, p.number = regexp.MustCompile(`(?i)`+months), regexp.MustCompile(`\d+`)
	return p
})

func readPrompt(text string) datedPrompt {
	p := datedPrompt{text: text}
	var frame strings.Builder
	for line := range strings.Lines(strings.TrimSpace(text)) {
		if !strings.Contains(line, "20") { // as every year of this century does
			frame.WriteString(line)
			continue
		}
		done := 0
		for _, at := range datePatterns().date.FindAllStringIndex(line, -1) {
			frame.WriteString(line[done:at[0]])
			before := frame.String()[max(frame.Len()-60, 0):]
			p.dates = append(p.dates, writtenDate{line[at[0]:at[1]], datePatterns().today.MatchString(before)})
			frame.WriteString("\x00")
			done = at[1]
		}
		frame.WriteString(line[done:])
	}
	p.frame = frame.String()
	return p
}

func newDatedPrompts(r *Recording, now time.Time) *datedPrompts {
	d := &datedPrompts{recorded: r.Started, now: now, byFrame: map[string][]datedPrompt{}}
	seen := map[string]bool{}
	for _, call := range r.Calls {
		for _, m := range call.Model.Messages {
			if m.Role != chat.System && m.Role != chat.User {
				continue
			}
			for _, part := range m.Parts {
				if part.Kind != chat.Text || seen[part.Text] {
					continue
				}
				seen[part.Text] = true
				if p := readPrompt(part.Text); len(p.dates) > 0 && d.recordedAs(p) == "" {
					d.byFrame[p.frame] = append(d.byFrame[p.frame], p)
				}
			}
		}
	}
	return d
}

// recordedAs returns the recorded prompt that p is but for the time that it tells, or "".
func (d *datedPrompts) recordedAs(p datedPrompt) string {
	for _, recorded := range d.byFrame[p.frame] {
		if slices.EqualFunc(recorded.dates, p.dates, d.mayBecome) {
			return strings.Replace(p.text, strings.TrimSpace(p.text), strings.TrimSpace(recorded.text), 1)
		}
	}
	return ""
}

// mayBecome reports whether the passing of time explains that a date has become another.
// A case that was partly recorded anew holds days between its start and today.
func (d *datedPrompts) mayBecome(was, is writtenDate) bool {
	return was.text == is.text || was.isCalledToday ||
		was.between(d.recorded, d.now) && (is.between(d.now, d.now) || is.between(d.recorded, d.recorded))
}

// between reports whether, in some time zone, it was that day at a time from first to last.
func (w writtenDate) between(first, last time.Time) bool {
	date := datePatterns().date.FindStringSubmatch(w.text)[1]
	var n []int
	for _, digits := range datePatterns().number.FindAllString(date, 3) {
		number, _ := strconv.Atoi(digits)
		n = append(n, number)
	}
	var readings [][3]int // of year, month and day
	switch name := datePatterns().month.FindString(date); {
	case name != "":
		readings = [][3]int{{n[1], strings.Index(months, strings.ToLower(name))/4 + 1, n[0]}}
	case n[0] > 31:
		readings = [][3]int{{n[0], n[1], n[2]}}
	default:
		readings = [][3]int{{n[2], n[0], n[1]}, {n[2], n[1], n[0]}}
	}
	return slices.ContainsFunc(readings, func(r [3]int) bool {
		midnight := time.Date(r[0], time.Month(r[1]), r[2], 0, 0, 0, 0, time.UTC)
		return r[1] <= 12 && midnight.Add(-14*time.Hour).Before(last) && midnight.Add(36*time.Hour).After(first)
	})
}

// asRecorded returns a request's JSON with each prompt telling the time that it did in the record.
func (d *datedPrompts) asRecorded(request string) string {
	if len(d.byFrame) == 0 {
		return request
	}
	var out strings.Builder
	done := 0
	var visit func(v gjson.Result)
	visit = func(v gjson.Result) {
		if v.Type == gjson.JSON {
			for _, inner := range v.All() {
				visit(inner)
			}
			return
		}
		if recorded := d.lookUp(v.Str); recorded != "" && recorded != v.Str {
			out.WriteString(request[done:v.Index])
			out.Write(gjson.AppendJSONString(nil, recorded))
			done = v.Index + len(v.Raw)
		}
	}
	visit(gjson.Parse(request))
	return out.String() + request[done:]
}

// mayFit reports whether a text of some length could be a recorded prompt with other dates.
func (d *datedPrompts) mayFit(length int) bool {
	const longestDate = 80
	for frame, prompts := range d.byFrame {
		if length > len(frame) && length <= len(frame)+longestDate*len(prompts[0].dates) {
			return true
		}
	}
	return false
}

// lookUp is recordedAs for a text, which every later call of a conversation sends again.
func (d *datedPrompts) lookUp(text string) string {
	if !strings.Contains(text, "20") || !d.mayFit(len(strings.TrimSpace(text))) {
		return ""
	}
	recorded, known := d.known.Load(text)
	if !known {
		recorded = d.recordedAs(readPrompt(text))
		d.known.Store(strings.Clone(text), recorded)
	}
	return recorded.(string)
}
