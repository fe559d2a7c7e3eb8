package viewer

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/web"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/cases"
)

// errNoCase is returned for a run that lacks what a case needs.
var errNoCase = errors.New("there is no case to make")

// saveCase shows a run as a case, or sends the file. The texts to replace are personal,
// so they come in a form's body and never in an address.
func (v *viewer) saveCase(w http.ResponseWriter, r *http.Request) (web.Page, error) {
	recording, err := cases.Load(r.Context(), v.store, r.FormValue("id"))
	if errors.Is(err, replay.ErrErased) {
		return nil, fmt.Errorf("%w: %w", errNoCase, err)
	} else if err != nil {
		return nil, err
	}
	page := &web.Case{ID: recording.ID, Name: ledger.FileName(recording.ID) + ".yaml", Replace: r.PostFormValue("replace")}
	var options cases.Options
	for line := range strings.Lines(page.Replace) {
		if name := strings.TrimSpace(line); name != "" {
			options.Replace = append(options.Replace, name)
		}
	}
	file, notes, err := cases.Make(recording, options)
	switch {
	case err != nil && options.Replace == nil:
		return nil, fmt.Errorf("%w: %w", errNoCase, err)
	case err != nil:
		w.WriteHeader(http.StatusBadRequest)
		page.Problem = inForm.Replace(err.Error())
		return page, nil
	case r.PostFormValue("download") != "":
		attach(w, page.Name, "application/yaml")
		_, err = w.Write(file)
		abortOn(err)
		return nil, nil
	}
	page.File = string(file)
	for _, note := range notes {
		page.Notes = append(page.Notes, inForm.Replace(note))
	}
	return page, nil
}

// inForm has a message name the form's field where it names the command's flag.
var inForm = strings.NewReplacer("if --replace gives them", "if you give them above", "--replace ", "")
