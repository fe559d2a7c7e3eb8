// Package witness gets third parties to vouch for the store's checkpoint:
// witnesses (https://c2sp.org/tlog-witness), who cosign it only if it extends
// every checkpoint that they have seen, and RFC 3161 authorities, who say when it
// existed. Only the store's id, its size and hashes are sent.
package witness

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/verify"
)

const (
	// patience is how long a party has for each request.
	patience = 15 * time.Second
	// maxReply is the limit on a party's reply. Real ones take under 10 KiB.
	maxReply = 64 << 10
	// maxTries bounds the repeats that another process, asking at the same time,
	// can cause.
	maxTries = 4
)

// A Party is a witness or a timestamp authority.
type Party struct {
	kind string
	url  *url.URL
	// trusted, if not empty, holds the keys of which one must check its answer.
	trusted []verify.Attester
}

// NewParty returns the party at an address, whose kind is [verify.Cosignature] or
// [verify.Timestamp]. If any attesters are given, one of them must accept its answers.
func NewParty(kind, address string, trusted []verify.Attester) (Party, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return Party{}, errors.New("the address must be a URL that starts with https:// or http://") // it may hold a password
	}
	if kind == verify.Cosignature {
		u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/"+addCheckpoint)
	}
	return Party{kind, u, trusted}, nil
}

// Address returns the party's address without any password or query, which may be secret.
func (p Party) Address() string {
	return (&url.URL{Scheme: p.url.Scheme, Host: p.url.Host, Path: p.url.Path}).String()
}

// A Round is what came of showing one checkpoint to several parties.
type Round struct {
	// Note is the signed checkpoint, followed by the cosignatures that it got.
	Note []byte
	// Answers has one entry for each party, in their order.
	Answers []ledger.Answer
}

// Ask shows the store's checkpoint to all the parties at once, and keeps what they
// say. No lock is held while it waits. An error is the store's: each party's own
// is in its answer.
func Ask(ctx context.Context, st *catalog.Store, parties []Party) (round Round, err error) {
	for range maxTries {
		if round, err = askOnce(ctx, st, parties); err != nil {
			return Round{}, err
		}
		if !slices.ContainsFunc(round.Answers, func(a ledger.Answer) bool { return errors.Is(a.Err, errOvertaken) }) {
			break
		}
	}
	// A party that was not given its time has not failed.
	kept := slices.DeleteFunc(slices.Clone(round.Answers), func(a ledger.Answer) bool {
		return errors.Is(a.Err, context.Canceled)
	})
	return round, st.KeepAnswers(kept)
}

func askOnce(ctx context.Context, st *catalog.Store, parties []Party) (Round, error) {
	checkpoint, note, err := st.SignedCheckpoint()
	if err != nil {
		return Round{}, err
	}
	standings, err := st.Standings()
	if err != nil {
		return Round{}, err
	}
	subject := ledger.Attested{Checkpoint: checkpoint, Note: string(note)}
	round := Round{Note: note, Answers: make([]ledger.Answer, len(parties))}
	var asking sync.WaitGroup
	for i, p := range parties {
		asking.Go(func() {
			a := ledger.Answer{Kind: p.kind, Address: p.Address()}
			if p.kind == verify.Cosignature {
				a.Attested, a.Err = p.cosign(ctx, st, subject, p.standing(standings).Events)
			} else {
				a.Attested, a.Err = p.stamp(ctx, subject)
			}
			if a.Err == nil {
				a.Attested, a.Err = p.checked(a.Attested)
			}
			_, a.Refused = errors.AsType[refusal](a.Err)
			round.Answers[i] = a
		})
	}
	asking.Wait()
	var cosigners []string
	for _, answer := range round.Answers {
		for _, a := range answer.Attested {
			if !slices.Contains(cosigners, a.Party) {
				cosigners, round.Note = append(cosigners, a.Party), append(round.Note, a.Line...)
			}
		}
	}
	return round, nil
}

// standing returns the party's standing, which is zero if it was never asked.
func (p Party) standing(all []ledger.Standing) ledger.Standing {
	if i := slices.IndexFunc(all, func(s ledger.Standing) bool { return s.Kind == p.kind && s.Address == p.Address() }); i >= 0 {
		return all[i]
	}
	return ledger.Standing{}
}

// checked returns the words that a trusted key accepts, or all of them if the
// party has no such keys.
func (p Party) checked(words []ledger.Attested) (accepted []ledger.Attested, _ error) {
	if len(p.trusted) == 0 {
		return words, nil
	}
	for _, word := range words {
		for _, attester := range p.trusted {
			if _, err := attester.Attest(word.Evidence()); err == nil {
				accepted = append(accepted, word)
				break
			} else if !errors.Is(err, verify.ErrNotAttested) {
				return nil, err
			}
		}
	}
	if accepted == nil {
		return nil, fmt.Errorf("its %s, in the name of %q, is by none of the keys or roots that were given",
			p.kind, words[0].Says)
	}
	return accepted, nil
}

// client follows no redirect: what is sent goes to the given address alone.
var client = &http.Client{
	Timeout:       patience,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// A reply is a party's response, with its body read.
type reply struct {
	status int
	body   []byte
}

func post(ctx context.Context, to *url.URL, contentType string, body []byte) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.String(), bytes.NewReader(body))
	if err != nil {
		return reply{}, unreachable(err)
	}
	request.Header.Set("Content-Type", contentType)
	response, err := client.Do(request)
	if err != nil {
		return reply{}, unreachable(err)
	}
	defer response.Body.Close()
	r := reply{status: response.StatusCode}
	if r.body, err = io.ReadAll(io.LimitReader(response.Body, maxReply+1)); err != nil {
		return reply{}, unreachable(err)
	}
	if len(r.body) > maxReply {
		return reply{}, fmt.Errorf("its reply is over the limit of %d KiB", maxReply>>10)
	}
	return r, nil
}

// unreachable rewords a failure to send, without the URL, which may hold a secret.
func unreachable(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("it could not be reached: %w", err)
}

// unexpected describes a reply that the protocol has no place for.
func (r reply) unexpected() error {
	said := ""
	if body := strings.TrimSpace(string(r.body)); body != "" && body[0] != '<' {
		said = fmt.Sprintf(" (%q)", text.Shorten(body, 100))
	}
	return fmt.Errorf("it answered %d %s%s", r.status, cmp.Or(http.StatusText(r.status), "(an unknown status)"), said)
}
