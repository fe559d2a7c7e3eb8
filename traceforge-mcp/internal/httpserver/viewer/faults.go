package viewer

import (
	"errors"
	"net/http"
	"sync"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// faultsFound remembers the faults that a page has found in a run, by the run's id. The
// catalog knows only those that were there when it read the run, and a page of a long run
// checks only its own part.
type faultsFound struct {
	mu    sync.Mutex
	ofRun map[string][]ledger.Fault
}

// note keeps what a check found. Only one of the whole run can clear it.
func (f *faultsFound) note(id string, faults []ledger.Fault, whole bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(faults) > 0 {
		f.ofRun[id] = []ledger.Fault{faults[0]}
	} else if whole {
		delete(f.ofRun, id)
	}
}

// mark gives s a fault that was found since the catalog read it.
func (f *faultsFound) mark(s *catalog.Summary) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(s.Faults) == 0 {
		s.Faults = f.ofRun[s.ID]
	}
}

// noteRefusal keeps the fault for which an export or a review of a run was refused.
func (v *viewer) noteRefusal(r *http.Request, err error) {
	var tampered *ledger.TamperError
	if !errors.As(err, &tampered) || len(tampered.Faults) == 0 {
		return
	}
	if s, err := v.store.Find(r.Context(), tampered.Faults[0].TraceID); err == nil {
		v.faults.note(s.ID, tampered.Faults, false)
	}
}
