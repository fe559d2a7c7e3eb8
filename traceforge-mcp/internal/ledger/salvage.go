package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/atomicfile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/file"
	"agent-evidence.example/mcp.git/verify"
)

// Salvaged says what became of the last commit of a store that gave [ErrHeader].
type Salvaged struct {
	// Events is how many the store now has.
	Events int64
	// Recovered is how many of them only the damaged header led to.
	Recovered int64
	// Lost is how many more a later commit had signed, whose pages are not whole.
	// A commit that is interrupted leaves that too, and was never acknowledged.
	Lost int64
}

// commit is a state of the file that has a validly signed checkpoint.
type commit struct {
	root file.Commit
	verify.Checkpoint
}

// Salvage mends a store that gives [ErrHeader]. It looks through the file for
// the latest commit that passes every check, and rebuilds the store from that.
func (l *Ledger) Salvage(ctx context.Context, progress Progress) (result Salvaged, err error) {
	err = l.file.Exclusively(func(path string) error {
		if err := l.view(func(*tx) error { return nil }); !errors.Is(err, ErrHeader) {
			return cmp.Or(err, errors.New("the store has been mended meanwhile"))
		}
		defer file.RemoveCopies(path) //nolint:errcheck // an erasure tries again, and reports a failure
		temp, remove, err := l.file.Temp(filepath.Dir(path))
		if err != nil {
			return err
		}
		defer remove()
		remains, err := file.Salvage(path, temp)
		if err != nil {
			return err
		}

		surviving, commits := l.findCommits(remains, temp)
		err = damaged(path, "no commit that is signed with its key can be found in it")
		for _, c := range commits {
			if err = l.copyCommit(ctx, remains, c, temp, path+file.CopySuffix, progress); err == nil {
				result = Salvaged{Events: c.Size, Lost: commits[0].Size - c.Size}
				if surviving.Origin != "" {
					result.Recovered = c.Size - surviving.Size
				}
				return l.putInPlace(path)
			} else if _, unsound := errors.AsType[*TamperError](err); !unsound && !errors.Is(err, file.ErrDamaged) {
				break
			}
		}
		return err
	})
	if err != nil {
		return Salvaged{}, err
	}
	return result, nil
}

// findCommits returns the checkpoint that the surviving header leads to, and the
// commits that have at least its events, with the most events first. That
// checkpoint is zero if its pages are gone too, as after an erasure.
func (l *Ledger) findCommits(remains *file.Salvaged, path string) (floor verify.Checkpoint, commits []commit) {
	for _, root := range append([]file.Commit{remains.Surviving}, remains.Others...) {
		if remains.Choose(root) != nil {
			continue
		}
		_ = viewer(path)(func(t *tx) error { // an old commit is mostly overwritten
			signed, err := l.ownCheckpoint(t)
			if err != nil {
				return err
			}
			if root == remains.Surviving {
				floor = signed.Checkpoint
			} else if signed.Size <= floor.Size || floor.Size > 0 && !t.tree.Extends(signed.Checkpoint, floor) {
				return nil
			}
			commits = append(commits, commit{root, signed.Checkpoint})
			return nil
		})
	}
	slices.SortStableFunc(commits, func(a, b commit) int { return cmp.Compare(b.Size, a.Size) })
	return floor, commits
}

// copyCommit checks one commit of the salvaged file at from, and copies it.
func (l *Ledger) copyCommit(
	ctx context.Context, remains *file.Salvaged, c commit, from, to string, progress Progress,
) error {
	r, err := l.newCopy(to, wholeCopy, progress)
	if err = cmp.Or(err, remains.Choose(c.root)); err != nil {
		return fmt.Errorf("copy the store: %w", err)
	}
	r.view = viewer(from)
	if err := r.checkEvents(ctx); err != nil {
		return err
	}
	return r.view(r.finish)
}

func (l *Ledger) putInPlace(path string) error {
	unlock, err := l.file.Lock(path, true)
	if err != nil {
		return err
	}
	defer unlock()
	return atomicfile.Replace(path, path+file.CopySuffix)
}
