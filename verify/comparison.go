package verify

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"maps"

	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/verify/internal/canon"
)

const noteComparison = "This attests a comparison between models, and is not a record of what an agent did in production."

// typeNotes returns what must be said with any verdict on this type of bundle.
func (d *document) typeNotes() []string {
	if d.artifactType() == TypeComparison {
		return []string{noteComparison}
	}
	return nil
}

// checkContent checks a document that is signed whole, through its content_hash.
// It returns the members that are not signed. What names the document in a fault.
func (d *document) checkContent(key ed25519.PublicKey, what string) (unsigned []string, _ error) {
	signed := func(name string) bool { return name != "signature_hex" && name != "signer_public_key_hex" }
	unsigned = d.checkForms(signed)

	content := []byte{'{'}
	for _, name := range d.names() {
		if signed(name) && name != "content_hash" {
			content = canon.AppendMember(content, name, d.members[name])
		}
	}
	computed := digest(sha256.Sum256(append(content, '}')))
	claimed, ok := parseDigest(d.members["content_hash"].Text())
	switch {
	case !ok:
		d.report.fault("content_hash is missing, or is not 64 lower-case hex digits")
		claimed = computed
	case claimed != computed:
		d.report.fault("content_hash does not match the %s's content, so it was changed after it was signed", what)
		if canon.Value(content).HasInteger() {
			d.report.note(noteWholeNumber)
		}
	}
	return unsigned, d.checkSignature(key, claimed[:])
}

func (d *document) checkComparison(key ed25519.PublicKey) (*Summary, error) {
	unsigned, err := d.checkContent(key, "comparison")
	if err != nil {
		return nil, err
	}
	d.report.note(noteComparison)
	if err := d.report.err(TypeComparison); err != nil {
		return nil, err
	}
	return &Summary{
		ArtifactType: TypeComparison, TenantID: d.members["tenant_id"].Text(), Comparison: d.comparison(), Unsigned: unsigned,
		Notes: append([]string{noteComparison}, unsignedNotes(unsigned)...),
	}, nil
}

// comparison reads what it can: signed content is never refused for its shape.
func (d *document) comparison() *ComparisonSummary {
	c := &ComparisonSummary{
		ChangeID:    d.members["change_id"].Text(),
		ContentHash: d.members["content_hash"].Text(),
		SignedAt:    d.members["signed_at"].Text(),
		Counts:      []Count{},
		Findings:    []Finding{},
	}
	counts := maps.Collect(d.members["bucket_counts"].Members())
	for _, bucket := range d.buckets {
		if n, _ := counts[bucket].Int(); n != 0 {
			c.Counts = append(c.Counts, Count{Bucket: bucket, Count: n})
			c.CallSites += n
		}
	}
	for traceID, trace := range d.members["per_trace"].Members() {
		for finding := range trace.Get("findings").Elements() {
			c.Findings = append(c.Findings, Finding{
				TraceID:        traceID,
				Classification: finding.Get("classification").Text(),
				Label:          finding.Get("label").Text(),
				Detail:         finding.Get("detail").Text(),
			})
		}
	}
	return c
}

// namesInOrder returns the names in a JSON object, as the file orders them.
func namesInOrder(object []byte) (names []string) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(object), canon.Lenient...)
	if opening, err := dec.ReadToken(); err != nil || opening.Kind() != '{' {
		return nil
	}
	for {
		name, err := dec.ReadToken()
		if err != nil || name.Kind() != '"' {
			return names
		}
		if names = append(names, name.String()); dec.SkipValue() != nil {
			return names
		}
	}
}
