package replay

import (
	"cmp"
	"errors"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/casefile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// inputVariable names the file from which a program can read what the run was given.
const inputVariable = "TRACEFORGE_REPLAY_INPUT"

// Input returns what the recorded run was given.
func (r *Recording) Input() casefile.Input {
	return casefile.Input{History: r.History, Turns: r.Turns, User: r.User, Session: r.Session, Time: r.Started.UTC()}
}

// writeInput writes the file that [inputVariable] names. It has every member, even if empty.
func (r *Recording) writeInput() (path string, err error) {
	file, err := os.CreateTemp("", "replay-input-*.json")
	if err != nil {
		return "", err
	}
	err = json.MarshalWrite(file, struct {
		Task    string          `json:"task"`
		Turns   []string        `json:"turns"`
		History []casefile.Turn `json:"history"`
		User    string          `json:"user"`
		Session string          `json:"session"`
		Time    string          `json:"time"`
	}{r.Task, r.Turns, r.History, r.User, r.Session, r.Started.UTC().Format(time.RFC3339)}, rawjson.Lenient)
	if err = errors.Join(err, file.Close()); err != nil {
		os.Remove(file.Name())
		return "", err
	}
	return file.Name(), nil
}

// readTurns finds in r's steps what the user said, and what had been said before.
func (r *Recording) readTurns() {
	// A router and the agent that it picks are both shown a turn, perhaps in a template. They
	// are told from a user who says the same twice by their instructions.
	var instructions string
	var unheard []string
	take := func(heardWith string) {
		for _, said := range unheard {
			last := len(r.Turns) - 1
			switch isPassedOn := last >= 0 && heardWith != instructions; {
			case isPassedOn && strings.Contains(said, r.Turns[last]):
			case isPassedOn && strings.Contains(r.Turns[last], said):
				r.Turns[last] = said
			default:
				r.Turns, instructions = append(r.Turns, said), heardWith
			}
		}
		unheard = nil
	}
	for _, step := range r.Steps {
		switch {
		case step.Kind == event.Prompt && !step.Plumbing && step.Text != "":
			unheard = append(unheard, step.Text)
		case step.Kind == event.ModelCall:
			take(withoutDigits(chat.LastWords(step.Model.Messages, chat.System)))
			if len(r.Turns) == 1 {
				r.readHistory(step.Model.Messages)
			}
		}
	}
	take(instructions)
	if len(r.Turns) == 0 && r.Task != "" {
		r.Turns = []string{r.Task}
	}
	if len(r.Turns) > 0 {
		r.Task = cmp.Or(r.Task, r.Turns[0])
	}
}

// withoutDigits makes instructions the same that differ only in the time of day.
func withoutDigits(s string) string { return strings.Join(strings.FieldsFunc(s, unicode.IsDigit), "") }

// readHistory takes what a request holds before the first turn, if that is more than is known.
func (r *Recording) readHistory(messages []*chat.Message) {
	var said []casefile.Turn
	for _, m := range messages {
		words := m.Text()
		if m.Role == chat.User && strings.Contains(words, r.Turns[0]) && len(said) > len(r.History) {
			r.History = said[:len(said):len(said)]
		}
		if (m.Role == chat.User || m.Role == chat.Assistant) && words != "" {
			said = append(said, casefile.Turn{Role: string(m.Role), Content: words})
		}
	}
}
