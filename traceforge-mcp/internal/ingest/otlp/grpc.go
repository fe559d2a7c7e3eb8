package otlp

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
)

// A call of gRPC with one message each way is a POST over HTTP/2, with five bytes
// before each message and the status in a trailer. That is all that OTLP needs,
// and the gRPC library would slow the start of every hook.

// The methods of OTLP's three services.
const (
	GRPCTraces  = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
	GRPCLogs    = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"
	GRPCMetrics = "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export"
)

var grpcSignals = map[string]wire.Signal{GRPCTraces: wire.Traces, GRPCLogs: wire.Logs, GRPCMetrics: wire.Metrics}

const (
	grpcType = "application/grpc"
	// A message follows a byte that says whether it is compressed, and its size.
	grpcPrefix = 5
)

// grpcCodes gives the status of gRPC for each of HTTP. Of these an exporter
// retries only UNAVAILABLE.
var grpcCodes = map[int]int{
	http.StatusBadRequest:            3,  // INVALID_ARGUMENT
	http.StatusUnauthorized:          16, // UNAUTHENTICATED
	http.StatusForbidden:             7,  // PERMISSION_DENIED
	http.StatusRequestEntityTooLarge: 8,  // RESOURCE_EXHAUSTED
	http.StatusServiceUnavailable:    14, // UNAVAILABLE
}

const grpcUnimplemented = 12

// IsGRPC reports whether r is a call of gRPC.
func IsGRPC(r *http.Request) bool {
	base, _, _ := strings.Cut(r.Header.Get("Content-Type"), "+")
	return base == grpcType
}

func openGRPC(r *http.Request) (request, *refusal) {
	req := request{signal: grpcSignals[r.URL.Path], encoding: wire.Protobuf}
	if req.signal == "" {
		return req, refusef(http.StatusNotFound, "only OTLP's traces, logs and metrics are served over gRPC")
	}
	var prefix [grpcPrefix]byte
	if _, err := io.ReadFull(r.Body, prefix[:]); err != nil {
		return req, refusalOf(fmt.Errorf("read the message's size: %w", err))
	}
	if prefix[0] != 0 {
		req.compression = cmp.Or(r.Header.Get("Grpc-Encoding"), "not named")
	}
	req.size = int64(binary.BigEndian.Uint32(prefix[1:]))
	req.body = &grpcMessage{r.Body, req.size}
	return req, nil
}

// grpcMessage reads a call's one message. It fails unless the call ends where the
// message does, so that nothing is acknowledged unread.
type grpcMessage struct {
	call io.Reader
	left int64
}

func (m *grpcMessage) Read(p []byte) (int, error) {
	n, err := m.call.Read(p)
	switch m.left -= int64(n); {
	case m.left < 0:
		return 0, errors.New("more follows the call's one message")
	case m.left > 0 && err == io.EOF:
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

func answerGRPC(w http.ResponseWriter, reply []byte) {
	w.Header().Set("Content-Type", grpcType)
	w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(reply))), reply...)
	_, _ = w.Write(frame) // a sender who has left will send again
}

// refuseGRPC sends no message, so the status goes among the headers.
func refuseGRPC(w http.ResponseWriter, status int, message string) {
	var encoded strings.Builder
	for _, b := range []byte(message) {
		if b < ' ' || b > '~' || b == '%' {
			fmt.Fprintf(&encoded, "%%%02X", b)
		} else {
			encoded.WriteByte(b)
		}
	}
	h := w.Header()
	h.Set("Content-Type", grpcType)
	h.Set("Grpc-Accept-Encoding", "gzip,deflate")
	h.Set("Grpc-Status", strconv.Itoa(cmp.Or(grpcCodes[status], grpcUnimplemented)))
	h.Set("Grpc-Message", encoded.String())
}
