// Package sample makes bundles for the published samples and for tests. Its
// keys are public knowledge, and its functions panic where they would fail.
package sample

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"agent-evidence.example/mcp.git/verify"
)

// Tenant is the tenant of every sample, and the origin of its log.
const Tenant = "sample-store"

// Key signs the samples, and OtherKey is a stranger's.
var (
	Key            = keyFrom("sample key: proves nothing")
	PublicKey      = Key.Public().(ed25519.PublicKey)
	OtherKey       = keyFrom("another sample key")
	OtherPublicKey = OtherKey.Public().(ed25519.PublicKey)
)

func keyFrom(phrase string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(phrase))
	return ed25519.NewKeyFromSeed(seed[:])
}

// start is when every sample run begins.
var start = time.Date(2026, time.March, 2, 9, 30, 0, 0, time.UTC)

// A Step is one event to be recorded.
type Step struct {
	Kind    string
	Agent   string // if empty, support-agent
	Attrs   map[string]string
	Payload string        // JSON, or empty for none
	At      time.Duration // after the run's start; if zero, a second for each earlier step
}

// A Trace is a run, recorded in a log that holds nothing else.
type Trace struct {
	Events   [][]byte
	Payloads [][]byte
	tree     []tlog.Hash
}

// Record seals steps as events that follow prevHash.
func Record(traceID, prevHash string, steps ...Step) *Trace {
	t, seen := new(Trace), map[string]bool{}
	for i, step := range steps {
		e := verify.Event{
			EventID: fmt.Sprintf("evt-%d", i+1), TenantID: Tenant, TraceID: traceID, AgentID: cmp.Or(step.Agent, "support-agent"),
			CallSiteOrdinal: "0", LogicalSeq: strconv.Itoa(i + 1), Kind: step.Kind, Attrs: step.Attrs, PrevHash: prevHash,
			TSWallNS: strconv.FormatInt(start.Add(cmp.Or(step.At, time.Duration(i)*time.Second)).UnixNano(), 10),
		}
		if step.Payload != "" {
			payload, ref, err := verify.SealPayload([]byte(step.Payload))
			if e.PayloadRef = must(ref, err); !seen[ref] {
				t.Payloads, seen[ref] = append(t.Payloads, payload), true
			}
		}
		sealed := must(e.Seal())
		t.log(sealed, e.ThisHash)
		prevHash = e.ThisHash
	}
	return t
}

// ReadHashes implements [tlog.HashReader].
func (t *Trace) ReadHashes(indexes []int64) (hashes []tlog.Hash, err error) {
	for _, i := range indexes {
		hashes = append(hashes, t.tree[i])
	}
	return hashes, nil
}

// Checkpoint returns the log's state after size events.
func (t *Trace) Checkpoint(size int64) verify.Checkpoint {
	return verify.Checkpoint{Origin: Tenant, Size: size, Root: must(tlog.TreeHash(size, t))}
}

// SignedCheckpoint is Checkpoint, signed by [Key].
func (t *Trace) SignedCheckpoint(size int64) string {
	return string(must(t.Checkpoint(size).Sign(Key)))
}

// Proof proves an event against the log's state after size events.
func (t *Trace) Proof(event, size int64) verify.Proof {
	return verify.Proof{
		Checkpoint: []byte(t.SignedCheckpoint(size)), Event: event, Leaf: event - 1,
		Hashes: must(tlog.ProveRecord(size, event-1, t)),
	}
}

// Run returns the trace as [verify.SignRun] takes it.
func (t *Trace) Run(proofs ...verify.Proof) verify.Run {
	return verify.Run{
		Events: each(t.Events), Payloads: each(t.Payloads), CodeVersion: "sample-1.0",
		Proofs: func() ([]verify.Proof, error) { return proofs, nil },
	}
}

// Bundle returns the trace, signed by [Key].
func (t *Trace) Bundle(proofs ...verify.Proof) string {
	var bundle strings.Builder
	must(verify.SignRun(&bundle, Key, t.Run(proofs...)))
	return bundle.String()
}

// Comparison signs a JSON object with [Key], adding content_hash,
// signature_hex and signer_public_key_hex.
func Comparison(content string) string {
	_, hash, err := verify.SealPayload([]byte(content))
	signature := ed25519.Sign(Key, must(hex.DecodeString(must(hash, err))))
	return fmt.Sprintf(`%s,"content_hash":%q,"signature_hex":"%x","signer_public_key_hex":"%x"}`,
		strings.TrimSuffix(content, "}"), hash, signature, PublicKey)
}

// Indent lays out JSON for reading, keeping its order and its numbers' text.
func Indent(text string) string {
	return string(bytes.TrimSpace(must(jsontext.AppendFormat(nil, text, jsontext.WithIndent("  "))))) + "\n"
}

// Edit replaces the first old in text, which must hold one.
func Edit(text, old, replacement string) string {
	if !strings.Contains(text, old) {
		panic(fmt.Sprintf("sample: no %q to edit", old))
	}
	return strings.Replace(text, old, replacement, 1)
}

func each(items [][]byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
