package ledger

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/keys"
	"agent-evidence.example/mcp.git/verify"
)

// attestationsBucket holds what third parties have said of the store's
// checkpoints. Each value is signed with the store's key. That adds nothing to a
// third party's word, but without it anyone who can edit the file could plant a
// false cosignature, which would make honest bundles invalid.
var attestationsBucket = []byte("attestations")

// The first byte of a key of attestationsBucket.
const (
	attestedKeys = 'a' // hash of the party, size of the log → Attested
	standingKeys = 's' // hash of the address → Standing
)

// repeated ends the key of a party's later word on a checkpoint that it has signed before.
const repeated = 1

// partySize is the length of the part of a key that names a party or an address.
const partySize = 1 + 16

func partyKey(group byte, kind, name string) []byte {
	hash := sha256.Sum256([]byte(kind + "\n" + name))
	return append([]byte{group}, hash[:partySize-1]...)
}

// Attested is a third party's word on one of the store's checkpoints.
type Attested struct {
	verify.Attestation
	// Party tells apart the keys that go by one name.
	Party string `json:"party"`
	// Checkpoint is what the word is about, and Note is that as the store signed it.
	Checkpoint verify.Checkpoint `json:"checkpoint"`
	Note       string            `json:"note"`
	// A cosignature has Line, which goes after the note, and a timestamp has Token.
	Line  string `json:"line,omitzero"`
	Token []byte `json:"token,omitzero"`
}

// Evidence returns the word in the form that a [verify.Attester] checks.
func (a Attested) Evidence() (checkpoint []byte, timestamps [][]byte) {
	if a.Token != nil {
		timestamps = [][]byte{a.Token}
	}
	return []byte(a.Note + a.Line), timestamps
}

// Standing says how far the witness or timestamp authority at one address has
// followed the log.
type Standing struct {
	Kind    string `json:"kind"` // [verify.Cosignature] or [verify.Timestamp]
	Address string `json:"address"`
	// Name, Events and ExistedBy are from its last good answer: it says that so
	// many events existed by then. Behind counts those recorded since.
	Name      string    `json:"name,omitzero"`
	Events    int64     `json:"events"`
	ExistedBy time.Time `json:"existed_by,omitzero"`
	Behind    int64     `json:"behind"`
	// Asked is when it was last asked, and Problem is why that failed, if it did.
	Asked   time.Time `json:"asked"`
	Problem string    `json:"problem,omitzero"`
	// Refused says that the witness has seen another history than the store's. It
	// stays set until the witness cosigns again.
	Refused bool `json:"refused,omitzero"`
}

// String returns the standing as a sentence that is safe to print.
func (s Standing) String() string {
	who, state := "witness ", "has not answered yet"
	if s.Kind == verify.Timestamp {
		who = "timestamp authority "
	}
	since := s.ExistedBy.UTC().Format(time.RFC3339)
	switch {
	case s.Refused:
		state = "REFUSED this store's history"
	case s.ExistedBy.IsZero():
	case s.Behind > 0:
		state = fmt.Sprintf("is %s behind, having last signed at %s", text.Count(s.Behind, "event"), since)
	default:
		state = "is up to date, having last signed at " + since
	}
	return text.Line(text.Join(": ", who+cmp.Or(s.Name, s.Address)+" "+state, s.Problem))
}

// An Answer is what came of asking one address about a checkpoint.
type Answer struct {
	Kind, Address string
	// Attested is what it said. If there is nothing, Err says why.
	Attested []Attested
	Err      error
	Refused  bool
}

// forgotten is how long the standing of an address that is no longer asked is
// kept, unless it refused. What it said is kept for good.
const forgotten = 30 * 24 * time.Hour

// KeepAnswers stores what third parties have said, and brings their standings up
// to date. Of several words by one party on one checkpoint, the first is kept, which
// dates the events, and the latest, which shows that the log had not grown by then.
func (l *Ledger) KeepAnswers(answers []Answer) error {
	key, err := l.keys.Signer()
	if err != nil {
		return err
	}
	return l.update(func(t *tx) error {
		bucket := nodes{t, attestationsBucket}
		var err error
		for _, answer := range answers {
			at := partyKey(standingKeys, answer.Kind, answer.Address)
			standing, _ := openKept[Standing](key.Public, at, bucket.Get(at))
			err = cmp.Or(err, bucket.putSigned(key, at, standing.after(answer, l.now())))
			for _, a := range answer.Attested {
				at := append(partyKey(attestedKeys, a.Kind, a.Party), numberBytes(a.Checkpoint.Size)...)
				if _, held := openKept[Attested](key.Public, at, bucket.Get(at)); held {
					at = append(at, repeated)
				}
				err = cmp.Or(err, bucket.putSigned(key, at, a))
			}
		}
		for _, standing := range t.standings(key.Public) {
			if !standing.Refused && l.now().Sub(standing.Asked) > forgotten {
				err = cmp.Or(err, bucket.Delete(partyKey(standingKeys, standing.Kind, standing.Address)))
			}
		}
		return err
	})
}

// after returns the standing once an answer has come.
func (s Standing) after(answer Answer, now time.Time) Standing {
	s.Kind, s.Address, s.Asked = answer.Kind, answer.Address, now.UTC()
	switch {
	case answer.Err == nil:
		a := answer.Attested[0]
		s.Name, s.Events, s.ExistedBy, s.Problem, s.Refused = a.Says, a.Checkpoint.Size, a.ExistedBy, "", false
	case answer.Refused || !s.Refused: // an outage does not hide a refusal
		s.Problem, s.Refused = answer.Err.Error(), answer.Refused
	}
	return s
}

// Standings returns the standing of each witness and timestamp authority that has
// been asked, the witnesses first.
func (l *Ledger) Standings() (standings []Standing, err error) {
	err = l.view(func(t *tx) error {
		if t.meta.Tx().Bucket(attestationsBucket) == nil {
			return nil
		}
		c, err := l.ownCheckpoint(t)
		if err != nil {
			return err
		}
		standings = t.standings(c.key)
		for i := range standings {
			standings[i].Behind = max(c.Size-standings[i].Events, 0)
		}
		return nil
	})
	if errors.Is(err, errNoStore) {
		return nil, nil
	}
	return standings, err
}

func (t *tx) standings(key ed25519.PublicKey) (standings []Standing) {
	for at, value := range t.kept([]byte{standingKeys}, []byte{standingKeys}) {
		if standing, sound := openKept[Standing](key, at, value); sound {
			standings = append(standings, standing)
		}
	}
	slices.SortFunc(standings, func(a, b Standing) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Address, b.Address))
	})
	return standings
}

// Vouchers returns, earliest first, each third party's earliest word that covers
// all of the traces' events. It is the store's own account: only a verifier that
// is given the parties' keys can check it.
func (l *Ledger) Vouchers(traces []Head) (vouchers []verify.Attestation, err error) {
	err = l.viewIndex(func(x *indexed) error {
		attested, err := x.covering(traces)
		vouchers = attestations(attested)
		return err
	})
	return vouchers, err
}

func attestations(attested []Attested) (all []verify.Attestation) {
	for _, a := range attested {
		all = append(all, a.Attestation)
	}
	return all
}

// maxVouchers is the most words of each kind that are given for one run. It is
// the number of timestamps that one proof of a bundle may hold.
const maxVouchers = 16

// covering returns each party's earliest word that covers the traces' heads,
// earliest first. A damaged word is passed over, and left for an audit to report.
func (x *indexed) covering(traces []Head) (attested []Attested, err error) {
	if x.meta.Tx().Bucket(attestationsBucket) == nil {
		return nil, nil
	}
	var size int64
	for _, trace := range traces {
		last, _, err := x.proveEvent(x.signed.Checkpoint, trace, trace.LastSeq)
		if err != nil {
			return nil, err
		}
		size = max(size, last+1)
	}
	for party := range x.parties() {
		for at, value := range x.kept(party, append(party, numberBytes(size)...)) {
			if a, sound := openKept[Attested](x.signed.key, at, value); sound {
				if !x.tree.Extends(x.signed.Checkpoint, a.Checkpoint) {
					return nil, Tampered(a.notExtended())
				}
				attested = append(attested, a)
				break
			}
		}
	}
	slices.SortStableFunc(attested, func(a, b Attested) int { return a.ExistedBy.Compare(b.ExistedBy) })
	count := map[string]int{}
	return slices.DeleteFunc(attested, func(a Attested) bool {
		count[a.Kind]++
		return count[a.Kind] > maxVouchers
	}), nil
}

func (a Attested) notExtended() Fault {
	return Fault{Problem: fmt.Sprintf("the log does not extend the checkpoint of %s that %q signed: it was rolled back or rewritten",
		text.Count(a.Checkpoint.Size, "event"), a.Says)}
}

// parties yields the start that the keys of each party's words share.
func (t *tx) parties() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for next := []byte{attestedKeys}; next != nil; {
			from := next
			next = nil
			for at := range t.kept([]byte{attestedKeys}, from) {
				party := slices.Clip(bytes.Clone(at[:min(len(at), partySize)]))
				if !yield(party) {
					return
				}
				// No size starts with this byte, and a stray key is stepped over too.
				next = slices.MaxFunc([][]byte{append(party, 0xff), append(bytes.Clone(at), 0)}, bytes.Compare)
				break
			}
		}
	}
}

// kept yields the entries of attestationsBucket that have a prefix, from a key on.
func (t *tx) kept(prefix, start []byte) iter.Seq2[[]byte, []byte] {
	if bucket := t.meta.Tx().Bucket(attestationsBucket); bucket != nil {
		return kv{bucket}.Ascend(prefix, start)
	}
	return func(func(_, _ []byte) bool) {}
}

// keptMessage returns what is signed for a value, which ties it to its key.
func keptMessage(at, encoded []byte) []byte {
	return slices.Concat([]byte("traceforge attestation\n"), numberBytes(int64(len(at))), at, encoded)
}

func (n nodes) putSigned(key *keys.Signer, at []byte, value any) error {
	encoded, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return n.Put(at, append(ed25519.Sign(key.Private, keptMessage(at, encoded)), encoded...))
}

// openKept is the inverse of putSigned, and reports whether the signature holds.
func openKept[T any](key ed25519.PublicKey, at, stored []byte) (value T, sound bool) {
	n := min(ed25519.SignatureSize, len(stored))
	sound = ed25519.Verify(key, keptMessage(at, stored[n:]), stored[:n]) && json.Unmarshal(stored[n:], &value) == nil
	return value, sound
}
