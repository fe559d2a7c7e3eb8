package cli

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/witness"
	"agent-evidence.example/mcp.git/verify"
	"agent-evidence.example/mcp.git/verify/timestamp"
)

// trust holds the flags that say which witnesses and authorities are believed.
type trust struct{ witnessKeys, timestampRoots []string }

func (t *trust) addFlags(cmd *cobra.Command, verb string) {
	cmd.Flags().StringArrayVar(&t.witnessKeys, "witness-key", nil,
		verb+" cosignatures by the witness with this verifier key: `VKEY`, or its file (may be repeated)")
	cmd.Flags().StringArrayVar(&t.timestampRoots, "timestamp-root", nil,
		verb+" timestamps under a root certificate in this `PEM` file (may be repeated)")
}

func (t *trust) read() (witnesses, authorities []verify.Attester, _ error) {
	for _, arg := range t.witnessKeys {
		w, err := readFileOrText("--witness-key", arg, verify.ReadWitness)
		if err != nil {
			return nil, nil, err
		}
		witnesses = append(witnesses, w)
	}
	for _, arg := range t.timestampRoots {
		a, err := readFileOrText("--timestamp-root", arg, timestamp.ReadAuthority)
		if err != nil {
			return nil, nil, err
		}
		authorities = append(authorities, a)
	}
	return witnesses, authorities, nil
}

// readFileOrText reads a key from the file that a flag's value names, or else from
// the value itself, which no error repeats: it may be a private key.
func readFileOrText[T any](flag, arg string, read func(io.Reader) (T, error)) (T, error) {
	f, openErr := os.Open(arg)
	if openErr != nil {
		key, err := read(strings.NewReader(arg))
		if err != nil {
			err = fmt.Errorf("%s is neither a file (%w) nor a key: %w", flag, errors.Unwrap(openErr), err)
		}
		return key, err
	}
	defer f.Close()
	key, err := read(f)
	if err != nil {
		err = fmt.Errorf("%s: %w", arg, err)
	}
	return key, err
}

// attesting holds the flags with which checkpoint and serve ask third parties to
// vouch for the store's checkpoint.
type attesting struct {
	trust
	cmd                    *cobra.Command
	witnesses, authorities []string
	interval               time.Duration
}

func newAttesting(cmd *cobra.Command) *attesting {
	a := &attesting{cmd: cmd}
	cmd.Flags().StringArrayVar(&a.witnesses, "witness", nil,
		"have the C2SP witness at this `URL` cosign the checkpoint (may be repeated)")
	cmd.Flags().StringArrayVar(&a.authorities, "timestamp", nil,
		"have the RFC 3161 authority at this `URL` stamp the checkpoint (may be repeated)")
	a.addFlags(cmd, "keep only")
	return a
}

// atIntervals adds the flag that [attesting.start] needs.
func (a *attesting) atIntervals() *attesting {
	a.cmd.Flags().DurationVar(&a.interval, "checkpoint-interval", 5*time.Minute,
		"how often to ask the witnesses and timestamp authorities")
	return a
}

// parties returns those that the flags name, the witnesses first.
func (a *attesting) parties() (parties []witness.Party, _ error) {
	witnesses, authorities, err := a.read()
	if err != nil {
		return nil, err
	}
	for _, group := range []struct {
		kind, flag, trustFlag string
		addresses             []string
		trusted               []verify.Attester
	}{
		{verify.Cosignature, "--witness", "--witness-key", a.witnesses, witnesses},
		{verify.Timestamp, "--timestamp", "--timestamp-root", a.authorities, authorities},
	} {
		if group.trusted != nil && group.addresses == nil {
			return nil, fmt.Errorf("%s checks the answers of %s URL, and none was given", group.trustFlag, group.flag)
		}
		for _, address := range slices.Compact(slices.Sorted(slices.Values(group.addresses))) {
			party, err := witness.NewParty(group.kind, address, group.trusted)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", group.flag, err)
			}
			parties = append(parties, party)
		}
	}
	return parties, nil
}

// start has the parties, if there are any, asked in the background until stop is called.
func (a *attesting) start(st *catalog.Store, log *slog.Logger) (stop func(), err error) {
	parties, err := a.parties()
	switch {
	case err != nil:
		return nil, err
	case a.interval <= 0:
		return nil, errors.New("--checkpoint-interval must be more than zero, such as 5m")
	case parties == nil:
		return func() {}, nil
	}
	if _, err := st.Init(); err != nil {
		return nil, err
	}
	return witness.Follow(st, parties, a.interval, log), nil
}
