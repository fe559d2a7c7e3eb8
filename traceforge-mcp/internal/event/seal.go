package event

import (
	"bytes"
	"cmp"
	"strconv"
	"time"

	"agent-evidence.example/mcp.git/verify"
)

// bundleKinds gives each kind's name in a bundle: Pramana's, where it has one.
var bundleKinds = map[Kind]string{
	Start:      "TRACE_START",
	Span:       "SPAN",
	ToolCall:   "TOOL_EXEC",
	ModelCall:  "LLM_CALL",
	Prompt:     "PROMPT",
	Decision:   "POLICY_DECISION",
	Review:     "REVIEW",
	Note:       "NOTE",
	End:        "TRACE_END",
	Erasure:    "ERASURE",
	Comparison: "COMPARISON",
}

var kindsByBundleName = func() map[string]Kind {
	kinds := make(map[string]Kind, len(bundleKinds))
	for kind, name := range bundleKinds {
		kinds[name] = kind
	}
	return kinds
}()

// attrs lists the fields of e that are stored among a bundle event's attrs.
// A field with its zero value is left out.
func (e *Event) attrs(text func(string, *string), number func(string, *int64), flag func(string, *bool)) {
	text("channel", (*string)(&e.Channel))
	text("harness", &e.Harness)
	text("tool", &e.Tool)
	text("model", &e.Model)
	text("provider", &e.Provider)
	text("service_tier", &e.Tier)
	text("sender", &e.Sender)
	text("span_id", &e.SpanID)
	text("parent_span_id", &e.ParentID)
	text("call_id", &e.CallID)
	text("origin", &e.Origin)
	text("phase", (*string)(&e.Phase))
	text("target", &e.Target)
	text("status", (*string)(&e.Status))
	text("outcome", (*string)(&e.Outcome))
	text("last_read", &e.LastRead)
	text("key", &e.KeyMAC)
	number("duration_ns", (*int64)(&e.Duration))
	e.billAttrs(text, number)
	number("redactions", &e.Redactions)
	flag("priced", &e.Priced)
	flag("cost_stated", &e.Stated)
	flag("root", &e.Root)
	flag("final", &e.Final)
	flag("late", &e.Late)
	flag("withheld", &e.Withheld)
}

// billAttrs is the part of [Event.attrs] that says what a call used and cost.
func (e *Event) billAttrs(text func(string, *string), number func(string, *int64)) {
	bill := func(prefix string, usage *Usage, cost *Cost) {
		for i, count := range usage.counts() {
			number(prefix+usageAttrs[i], count)
		}
		number(prefix+"cost_nano_usd", (*int64)(cost))
	}
	bill("", &e.Usage, &e.Cost)
	extras := int64(len(e.Extras))
	number("extras", &extras)
	for i := range int(min(extras, MaxExtras)) {
		if i == len(e.Extras) {
			e.Extras = append(e.Extras, Extra{})
		}
		extra, prefix := &e.Extras[i], "extra_"+strconv.Itoa(i+1)+"_"
		text(prefix+"model", &extra.Model)
		bill(prefix, &extra.Usage, &extra.Cost)
	}
}

const recordedAttr = "recorded_ns"

// Seal sets e.Hash and returns the bytes that are both stored and exported.
func (e *Event) Seal() ([]byte, error) {
	attrs := make(map[string]string, 24) // which few events outgrow
	attrs[recordedAttr] = decimal(e.Recorded.UnixNano())
	e.attrs(
		func(name string, v *string) {
			if *v != "" {
				attrs[name] = *v
			}
		},
		func(name string, v *int64) {
			if *v != 0 {
				attrs[name] = decimal(*v)
			}
		},
		func(name string, v *bool) {
			if *v {
				attrs[name] = "true"
			}
		},
	)
	stored := verify.Event{
		EventID:         e.ID,
		TenantID:        e.StoreID,
		TraceID:         e.TraceID,
		AgentID:         e.Agent,
		CallSiteOrdinal: "0",
		LogicalSeq:      decimal(e.Seq),
		Kind:            bundleKinds[e.Kind],
		PayloadRef:      e.PayloadRef,
		TSWallNS:        decimal(e.Time.UnixNano()),
		Attrs:           attrs,
		PrevHash:        e.PrevHash,
	}
	sealed, err := stored.Seal()
	e.Hash = stored.ThisHash
	return sealed, err
}

// Open reads a sealed event and checks that it matches its own hash. If it
// does not, Open returns an error together with whatever it could read.
func Open(sealed []byte) (Event, error) {
	var few [24]attr
	stored, attrs, ok := openPlain(sealed, few[:0])
	if ok {
		return decode(&stored, attrs)
	}
	stored, err := verify.OpenEvent(sealed)
	e, decodeErr := FromBundle(stored)
	return e, cmp.Or(err, decodeErr)
}

// FromBundle reads an event of a bundle, and checks no hash. With an error, it returns
// whatever it could read.
func FromBundle(stored verify.Event) (Event, error) {
	var attrs attrList
	for name, value := range stored.Attrs {
		attrs = append(attrs, attr{name, value})
	}
	return decode(&stored, attrs)
}

func decode(stored *verify.Event, attrs attrList) (_ Event, err error) {
	parse := func(text string) int64 {
		n, parseErr := strconv.ParseInt(cmp.Or(text, "0"), 10, 64)
		err = cmp.Or(err, parseErr)
		return n
	}
	e := Event{
		ID:         stored.EventID,
		StoreID:    stored.TenantID,
		TraceID:    stored.TraceID,
		Agent:      stored.AgentID,
		Seq:        parse(stored.LogicalSeq),
		Kind:       cmp.Or(kindsByBundleName[stored.Kind], Kind(stored.Kind)),
		Time:       time.Unix(0, parse(stored.TSWallNS)).UTC(),
		Recorded:   time.Unix(0, parse(attrs.get(recordedAttr))).UTC(),
		PayloadRef: stored.PayloadRef,
		PrevHash:   stored.PrevHash,
		Hash:       stored.ThisHash,
	}
	e.attrs(
		func(name string, v *string) { *v = attrs.get(name) },
		func(name string, v *int64) { *v = parse(attrs.get(name)) },
		func(name string, v *bool) { *v = attrs.get(name) == "true" },
	)
	return e, err
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

// IsErasure reports, without decoding it, whether a sealed event is an erasure.
func IsErasure(sealed []byte) bool {
	// No string can hold this text, since its quotes would be escaped.
	return bytes.Contains(sealed, []byte(`"kind":"ERASURE"`))
}
