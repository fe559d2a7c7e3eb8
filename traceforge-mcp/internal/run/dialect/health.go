package dialect

import (
	"cmp"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
)

// health knows the requests with which a platform asks a server whether it is up,
// by the names of OpenTelemetry's conventions for HTTP and RPC.
var health = convention{
	owns: func(r *record) bool { return r.form == Span && (r.ParentID == "" || r.spanKind == serverSpan) },
	finish: func(r *record, f *Facts) {
		method, target, _ := strings.Cut(r.name(), " ")
		method = cmp.Or(r.get("http.request.method", "http.method"), method)
		target = cmp.Or(r.get("http.route", "url.path", "http.target"), target)
		switch {
		case f.IsAgent:
		case (method == "GET" || method == "HEAD") && healthPath().MatchString(target),
			healthProbe().MatchString(r.get("user_agent.original", "http.user_agent")),
			r.get("rpc.service") == "grpc.health.v1.Health",
			strings.HasPrefix(strings.TrimPrefix(r.name(), "/"), "grpc.health.v1.Health/"):
			f.Housekeeping = true
		}
	},
}

var (
	healthPath = lazy.Regexp(`(?i)/_?(health|healthz|health[-_]?check|healthy|livez?|liveness|readyz?|readiness|ping)` +
		`(/(live|liveness|liveliness|ready|readiness|startup))?/?(\?.*)?$`)
	healthProbe = lazy.Regexp(`^(kube-probe|ELB-HealthChecker|GoogleHC|Envoy/HC)\b`)
)
