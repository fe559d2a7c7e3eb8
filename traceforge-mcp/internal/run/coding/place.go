package coding

import (
	"path"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// Place is what the agent's machine knows about a session, and the agent does not
// say. A field is empty if it is not known.
type Place struct {
	// Project is the git repository's name at its remote or, if it has none, that
	// of its folder. All its clones and worktrees have the same one.
	Project string `json:"project,omitzero"`
	Branch  string `json:"branch,omitzero"`
	// User is the name that the person has chosen in $TRACEFORGE_USER, and Login
	// that of their account.
	User  string `json:"user,omitzero"`
	Login string `json:"login,omitzero"`
	// Midway says that the event is not the first of its transcript.
	Midway bool `json:"midway,omitzero"`
}

// ProjectAt returns the name of the git repository at an address, or "".
func ProjectAt(remote string) string {
	remote = strings.TrimRight(strings.TrimSuffix(strings.TrimRight(remote, `/\`), ".git"), `/\`)
	return strings.Trim(remote[strings.LastIndexAny(remote, `/\:`)+1:], ".")
}

// Member returns p as the member with which an event's Extra must begin.
func (p Place) Member() string {
	text, _ := json.Marshal(p, rawjson.Lenient) // it has no value that can fail
	return `"place":` + string(text)
}

// PlaceIn returns the place in an event's Extra, if it has one.
func PlaceIn(extra string) (p Place, found bool) {
	if !strings.HasPrefix(extra, `{"place":`) {
		return p, false
	}
	return p, json.Unmarshal([]byte(gjson.Get(extra, "place").Raw), &p, rawjson.Lenient) == nil
}

// The ranks of what names a session's person or project.
const (
	rankGuessed = iota // the login name, or the working directory
	rankSender
	rankReported
	rankChosen
	rankRemote // as it was when the session ran
)

// locate tells what an event shows of the session's person, project and branch.
func (f facts) locate(r *record, dir string) {
	place, found := PlaceIn(r.Content().Extra)
	f.opens = found && !place.Midway && r.Channel == event.Transcript
	if dir != "" {
		dir = path.Base(strings.ReplaceAll(dir, `\`, "/"))
	}
	f.tell(rankGuessed, dialect.Facts{User: place.Login, Project: dir})
	if r.Sender != string(caller.Admin) { // the server's own token, which is no one person's
		f.tell(rankSender, dialect.Facts{User: r.Sender})
	}
	f.tell(rankChosen, dialect.Facts{User: place.User, Project: place.Project, Branch: place.Branch})
}

// tell adds facts about the session, which are no step.
func (f facts) tell(rank int, about dialect.Facts) {
	about.Rank, about.Presumed = rank, rank < rankReported
	if about.User != "" || about.Project != "" || about.Branch != "" {
		f.More = append(f.More, about)
	}
}
