package ledger

import "agent-evidence.example/mcp.git/traceforge-mcp/internal/event"

// Has reports whether d's trace has an event of d's kind and Key, erased or not.
func (l *Ledger) Has(d event.Draft) (has bool, err error) {
	err = l.viewIndex(func(x *indexed) error {
		trace, exists := x.links.Head(d.TraceID)
		if !exists {
			return x.flawError()
		}
		key, err := l.keys.Signer()
		if err != nil {
			return err
		}
		_, seq := x.findKeyed(key, trace, &d)
		has = seq != 0
		return x.flawError()
	})
	return has, err
}
