// Gensamples writes the sample bundles and the test vectors into a folder. It
// always writes the same bytes.
//
//	go -C verify run ./internal/gensamples ../evidence-samples
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"agent-evidence.example/mcp.git/verify/internal/sample"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: gensamples FOLDER")
	}
	if err := write(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func write(dir string) error {
	for name, content := range files() {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// files returns each file's content by its path within the folder.
func files() map[string]string {
	trace := sample.Refund("8.50")
	run := sample.Indent(trace.Bundle(trace.Proof(4, 4), trace.Proof(3, 3)))
	comparison := sample.Indent(sample.RefundComparison())
	files := map[string]string{
		"production-run.json":                 run,
		"production-run.TAMPERED.json":        sample.Edit(run, `"amount": "8.50"`, `"amount": "850.00"`),
		"model-diff-comparison.json":          comparison,
		"model-diff-comparison.TAMPERED.json": sample.Edit(comparison, "8.50 -> 174.00", "8.50 -> 8.50"),
		"sample-public-key.txt":               fmt.Sprintf("%x\n", sample.PublicKey),
		"witnessed-run.json":                  sample.Indent(trace.Bundle(sample.Stamp(sample.Witness.Cosign(trace.Proof(4, 4), cosignedAfter), "sample-4"))),
		"sample-witness-key.txt":              sample.Witness.VerifierKey() + "\n",
		"sample-timestamp-root.crt":           sample.TimestampRoot(),
		"sample-checkpoint.txt":               trace.SignedCheckpoint(3),
	}
	for name, content := range sample.March().Files() {
		files["period/"+name] = content
	}
	for _, v := range vectors() {
		files["vectors/"+v.name+".txt"] = fmt.Sprintf("expect: %s\nsays: %s\n\n%s", v.expect, v.says, v.bundle)
	}
	return files
}
