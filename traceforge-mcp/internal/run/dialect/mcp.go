package dialect

import (
	"cmp"
	"strings"
)

// mcp is OpenTelemetry's convention for the Model Context Protocol.
var mcp = convention{
	owns:  func(r *record) bool { return r.form == Span && r.get("mcp.method.name") != "" },
	kinds: map[string]map[string]kind{"mcp.method.name": {"tools/call": toolCall}},
	prepare: func(r *record) {
		if code := r.get("rpc.response.status_code", "rpc.status_code"); code != "0" && !strings.EqualFold(code, "OK") {
			r.said[errorType] = cmp.Or(r.said[errorType], code)
		}
		if name, found := strings.CutPrefix(r.name(), "tools/call "); found {
			r.fallBack(tool, name)
		}
	},
}
