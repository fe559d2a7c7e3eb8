package ledger

import (
	"errors"
	"fmt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/file"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/index"
)

var (
	// ErrNotFound is returned for a trace, span or event that is not there.
	ErrNotFound = errors.New("not found")
	// ErrAmbiguous is returned for the start of an id that fits several traces.
	ErrAmbiguous = errors.New("starts more than one trace id")
	// ErrBusy is returned when the lock was not to be had in [LockTimeout].
	// Nothing was written, and a retry may succeed.
	ErrBusy = file.ErrBusy
	// ErrHeader is returned when one of the file's two header pages is damaged.
	// Nothing is read or written until [Ledger.Salvage] has mended that.
	ErrHeader = file.ErrHeader

	errNoStore = file.ErrNone
)

const startAfresh = index.StartAfresh

func notFound(kind, id string) error {
	return fmt.Errorf("%s %q %w", kind, id, ErrNotFound)
}

func damaged(path string, cause any) error { return file.Damaged(path, cause) }

// Fault is one way in which the store differs from what was signed.
type Fault = index.Fault

// TamperError reports that a check was made, and failed.
type TamperError = index.TamperError

// Tampered returns a [*TamperError] for faults, with a hint on what to do.
func Tampered(faults ...Fault) error { return index.Tamper(faults...) }
