package witness

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/verify"
)

// lastRound is how long the parties have when the server is stopping.
const lastRound = 3 * time.Second

// Follow asks the parties now and then at every interval, in the background. The
// function that it returns asks them once more, briefly, and ends that.
func Follow(st *catalog.Store, parties []Party, interval time.Duration, log *slog.Logger) (stop func()) {
	f := follower{st, parties, log, map[[2]string]bool{}}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ticks := time.Tick(interval); ctx.Err() == nil; {
			f.round(ctx)
			select {
			case <-ticks:
			case <-ctx.Done():
			}
		}
	}()
	return func() {
		cancel()
		<-done
		ctx, cancel := context.WithTimeout(context.Background(), lastRound)
		defer cancel()
		f.round(ctx)
	}
}

type follower struct {
	store   *catalog.Store
	parties []Party
	log     *slog.Logger
	failing map[[2]string]bool // by kind and address
}

// round asks those that are due. A witness always is, since only it can tell that
// the store was rolled back. An authority is if there is something new to stamp.
func (f *follower) round(ctx context.Context) {
	standings, _ := f.store.Standings() // Ask meets any error again
	due := slices.DeleteFunc(slices.Clone(f.parties), func(p Party) bool {
		s := p.standing(standings)
		return p.kind == verify.Timestamp && !s.ExistedBy.IsZero() && s.Behind == 0
	})
	if len(due) == 0 {
		return
	}
	round, err := Ask(ctx, f.store, due)
	if err != nil {
		f.log.Error("could not have the checkpoint vouched for", "error", err)
		return
	}
	for _, a := range round.Answers {
		party := [2]string{a.Kind, a.Address}
		switch {
		case a.Refused:
			f.log.Error("A WITNESS REFUSED THIS STORE'S HISTORY: it was rolled back or rewritten",
				"address", a.Address, "cause", a.Err)
		case errors.Is(a.Err, context.Canceled):
			continue
		case a.Err != nil && !f.failing[party]:
			f.log.Warn("got no "+a.Kind+"; recording goes on, and it will be asked again", "address", a.Address, "cause", a.Err)
		case a.Err == nil && f.failing[party]:
			f.log.Info("got a "+a.Kind+" again", "address", a.Address)
		}
		f.failing[party] = a.Err != nil
	}
}
