package otlp

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/budget"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/unpack"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// Where OTLP over HTTP sends traces, and where Langfuse's SDK does.
const (
	Path         = "/v1/traces"
	LangfusePath = "/api/public/otel" + Path
)

// The limits of the receiver, besides [wire.MaxMessage] for a body and the
// request's memory budget.
const (
	maxRequestRecords = 100_000
	// Each record is stored with its resource, so a request can grow.
	maxRequestContent = 256 << 20
)

// refusal is an error with the HTTP status that answers it.
type refusal struct {
	status int
	error
}

func refusef(status int, format string, args ...any) *refusal {
	return &refusal{status, fmt.Errorf(format, args...)}
}

// refusalOf returns the refusal for a fault in a request, or for a lack of memory.
func refusalOf(err error) *refusal {
	r := &refusal{budget.Status(err), err}
	if r.status == http.StatusRequestEntityTooLarge {
		r.error = hint.With(err, "send smaller batches")
	}
	return r
}

type receiver struct {
	store *catalog.Store
	log   *slog.Logger
}

// Handler receives OTLP over HTTP and over gRPC, and tells the signal from the
// end of the path. It checks no token, but seals the [caller.Of] the request as
// each event's sender, and keeps within the [budget.Of] it.
//
// It answers with success only when every record that can be stored is on disk,
// and logs what it turns away. Metrics are acknowledged and dropped.
func Handler(st *catalog.Store, log *slog.Logger) http.Handler { return &receiver{st, log} }

// Refuse answers a request for [Handler] with an error in OTLP's own form.
func Refuse(w http.ResponseWriter, r *http.Request, status int, message string) {
	if IsGRPC(r) {
		refuseGRPC(w, status, message)
		return
	}
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	encoding := cmp.Or(wire.EncodingOf(r.Header.Get("Content-Type")), wire.JSON)
	answer(w, status, encoding, encoding.Failure(message))
}

func answer(w http.ResponseWriter, status int, encoding wire.Encoding, body []byte) {
	w.Header().Set("Content-Type", string(encoding))
	w.Header().Set("Content-Length", fmt.Sprint(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // a sender who has left will send again
}

// request is one request of OTLP, by either transport.
type request struct {
	signal      wire.Signal
	encoding    wire.Encoding
	compression string
	body        io.Reader
	size        int64 // of the body as sent, or -1 if that is not known
}

func (rc *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	open := openHTTP
	if IsGRPC(r) {
		open = openGRPC
	}
	var counts RecordCounts
	sender := caller.Of(r.Context()).Name
	req, refused := open(r)
	if refused == nil {
		counts, refused = rc.receive(req, sender, budget.Of(r.Context()))
	}
	if refused != nil {
		message := refused.Error()
		if advice := hint.Of(refused.error); advice != "" {
			message += "; " + advice
		}
		rc.log.WarnContext(r.Context(), "refused an export", "sender", sender, "status", refused.status, "cause", message)
		Refuse(w, r, refused.status, message)
		return
	}

	var partial wire.Partial
	if rejected := counts.Rejected + counts.Stray; rejected > 0 {
		partial = wire.Partial{Rejected: wire.Uint64(rejected), Message: cmp.Or(counts.Reason, errStray).Error()}
		rc.log.WarnContext(r.Context(), "rejected some "+string(req.signal),
			"sender", sender, "count", rejected, "cause", partial.Message)
	}
	reply := req.encoding.Reply(req.signal, partial)
	if IsGRPC(r) {
		answerGRPC(w, reply)
	} else {
		answer(w, http.StatusOK, req.encoding, reply)
	}
}

func openHTTP(r *http.Request) (request, *refusal) {
	contentType := r.Header.Get("Content-Type")
	req := request{
		wire.Signal(path.Base(r.URL.Path)), wire.EncodingOf(contentType),
		r.Header.Get("Content-Encoding"), r.Body, r.ContentLength,
	}
	switch {
	case req.signal != wire.Traces && req.signal != wire.Logs && req.signal != wire.Metrics:
		return req, refusef(http.StatusNotFound, "traces go to %s, and logs to %s", Path, wire.Logs.Path())
	case req.encoding == "":
		return req, refusef(http.StatusUnsupportedMediaType,
			"the Content-Type is %.80q; send %s or %s", contentType, wire.Protobuf, wire.JSON)
	}
	return req, nil
}

// receive stores a request's records, or none of them if it is malformed.
//
// Whatever keeps the store from writing is a 503, which makes the sender keep
// its records and try again. After a 500 it would drop them.
func (rc *receiver) receive(
	req request, sender string, reservation *budget.Reservation,
) (counts RecordCounts, _ *refusal) {
	if req.signal == wire.Metrics {
		_, _ = io.CopyN(io.Discard, req.body, wire.MaxMessage) // so that the connection can be used again
		return counts, nil
	}
	body, refused := req.read(reservation)
	if refused != nil {
		return counts, refused
	}
	records, err := req.decode(body, reservation)
	if err != nil {
		return counts, refusalOf(err)
	}
	in := intake{translator: translator{channel: event.OTLP, sender: sender}, store: rc.store}
	for i := 0; i < len(records) && in.err == nil; i++ {
		in.add(records[i])
		records[i] = nil
	}
	if err := in.finish(); err != nil {
		return in.counts, &refusal{http.StatusServiceUnavailable, err}
	}
	return in.counts, nil
}

// read returns the body, decompressed. It reserves what a usual body of that size
// will need: itself, its records and the batches that are being committed.
func (req request) read(reservation *budget.Reservation) ([]byte, *refusal) {
	// A zstd stream chooses how much memory its reader takes, which no reservation would cover.
	if !slices.Contains([]string{"", "identity", "none", "gzip", "deflate"}, strings.ToLower(req.compression)) {
		return nil, refusef(http.StatusUnsupportedMediaType,
			"the compression is %.80q; send gzip, deflate or none", req.compression)
	}
	body, err := unpack.Named(io.LimitReader(req.body, wire.MaxMessage+1), req.compression)
	if err != nil {
		return nil, refusalOf(err)
	}
	size := req.size
	if body.Compressed {
		size = -1
	}
	content, err := reservation.ReadAll(body, size, wire.MaxMessage, func(n int64) int64 {
		return 2*n + committing(n, 0)
	})
	if err != nil {
		return nil, refusalOf(err)
	}
	return content, nil
}

// committing returns the memory that it takes to commit records of a total size, of
// which the heaviest has the given weight.
func committing(total, heaviest int64) int64 {
	return budget.Copies * max(min(total, (batchesAhead+1)*batchBytes), heaviest)
}

// decode returns all of the body's records.
func (req request) decode(body []byte, reservation *budget.Reservation) (all []wire.Record, _ error) {
	records := wire.FromProtobuf(req.signal, body)
	if req.encoding == wire.JSON {
		body = bytes.TrimPrefix(body, []byte("\uFEFF"))
		records = wire.FromJSON(body)
	}
	heaviest := req.encoding.Heaviest(req.signal, body, reservation.Most()/budget.Copies)
	var size int64
	hold := func() error { return reservation.AtLeast(int64(cap(body)) + size + committing(size, heaviest)) }
	if err := hold(); err != nil {
		return nil, err
	}
	for r, err := range records {
		if err != nil {
			return nil, err
		}
		if all, size = append(all, r), size+int64(r.Size()); len(all) > maxRequestRecords || size > maxRequestContent {
			return nil, fmt.Errorf("%w: it may hold %d spans or log records, of %d MiB in all when each is counted with its resource",
				budget.ErrTooLarge, maxRequestRecords, maxRequestContent>>20)
		}
		if err := hold(); err != nil {
			return nil, err
		}
	}
	reservation.Stores(heaviest)
	return all, nil
}
