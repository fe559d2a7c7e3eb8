package verify_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"agent-evidence.example/mcp.git/verify"
)

func open(name string) io.Reader {
	data, err := os.ReadFile("../evidence-samples/" + name)
	if err != nil {
		log.Fatal(err)
	}
	return bytes.NewReader(data)
}

func ExampleBundle() {
	key, err := verify.ReadPublicKey(open("sample-public-key.txt"))
	if err != nil {
		log.Fatal(err)
	}
	summary, err := verify.Bundle(open("production-run.json"), key)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(summary.Run.TraceID, summary.Run.Events, summary.Run.Outcome)
	// Output: refund-A-1042 4 success
}

func ExampleTamperError() {
	key, err := verify.ReadPublicKey(open("sample-public-key.txt"))
	if err != nil {
		log.Fatal(err)
	}
	_, err = verify.Bundle(open("model-diff-comparison.TAMPERED.json"), key)
	fmt.Println(verify.VerdictOf(err))
	if tampered, ok := errors.AsType[*verify.TamperError](err); ok {
		fmt.Println(tampered.Faults[0])
	}
	// Output:
	// TAMPERED_OR_INVALID
	// content_hash does not match the comparison's content, so it was changed after it was signed
}

func ExampleBundleAt() {
	key, err := verify.ReadPublicKey(open("sample-public-key.txt"))
	if err != nil {
		log.Fatal(err)
	}
	saved, err := verify.ReadCheckpoint(open("sample-checkpoint.txt"), key)
	if err != nil {
		log.Fatal(err)
	}
	summary, err := verify.BundleAt(open("production-run.json"), key, saved)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("events 1 to %d of %d were logged by then\n", summary.Run.Saved.Events, summary.Run.Events)
	// Output: events 1 to 3 of 4 were logged by then
}

func ExampleSignRun() {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		log.Fatal(err)
	}
	payload, ref, err := verify.SealPayload([]byte(`{"input": "order A-1042", "output": "refunded"}`))
	if err != nil {
		log.Fatal(err)
	}
	event := verify.Event{TenantID: "shop", TraceID: "refund-1", LogicalSeq: "1", Kind: "TOOL_EXEC", PayloadRef: ref}
	sealed, err := event.Seal()
	if err != nil {
		log.Fatal(err)
	}

	var bundle bytes.Buffer
	_, err = verify.SignRun(&bundle, private, verify.Run{
		Events:   func(yield func([]byte, error) bool) { yield(sealed, nil) },
		Payloads: func(yield func([]byte, error) bool) { yield(payload, nil) },
	})
	if err != nil {
		log.Fatal(err)
	}
	_, err = verify.Bundle(&bundle, public)
	fmt.Println(verify.VerdictOf(err))
	// Output: VALID
}

func ExampleSealPayload() {
	canonical, _, err := verify.SealPayload([]byte(`{"b": 1.20e1, "a": "caf\u00e9"}`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(canonical))
	// Output: {"a":"café","b":12.0}
}
