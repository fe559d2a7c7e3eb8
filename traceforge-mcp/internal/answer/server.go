package answer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/team"
)

// Path is where a server takes a question: a POST of its JSON, under its command's name.
// The reply has two parts, the output and then its [ending].
const Path = "/v1/answers/"

// ending is all of an answer but its output. A reply that lacks it has broken off.
type ending struct {
	Notes       []string
	Error, Hint string
	IsVerdict   bool
}

// maxEnding is the most bytes in an ending.
const maxEnding = 1 << 20

// Handler answers the question that the path value "command" names, for the request's
// caller. The server around it checks the token and bounds the size of the body.
func Handler(st *catalog.Store, version string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		q, err := readQuestion(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		parts := multipart.NewWriter(w)
		w.Header().Set("Content-Type", "multipart/mixed; boundary="+parts.Boundary())
		w.Header().Set("Cache-Control", "no-store")
		if writeAnswer(r.Context(), parts, q, Source{st, r.Host, version}) != nil {
			panic(http.ErrAbortHandler)
		}
	})
}

func readQuestion(r *http.Request) (Question, error) {
	for _, q := range []Question{new(List), new(Calls), new(Stats), new(Show), new(Export)} {
		if q.command() == r.PathValue("command") {
			// A flag that only a later version knows must not be passed over.
			return q, json.UnmarshalRead(r.Body, q, json.RejectUnknownMembers(true))
		}
	}
	return nil, fmt.Errorf("this version does not answer %.30q", r.PathValue("command"))
}

func writeAnswer(ctx context.Context, parts *multipart.Writer, q Question, from Source) error {
	part, err := parts.CreatePart(nil)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(part)
	var end ending
	end.Notes, err = q.Answer(ctx, from, out)
	if err != nil {
		end.Error, end.Hint, end.IsVerdict = err.Error(), hint.Of(err), errors.As(err, new(*VerdictError))
	}
	if err := out.Flush(); err != nil {
		return err
	}
	if part, err = parts.CreatePart(nil); err != nil {
		return err
	}
	return errors.Join(json.MarshalWrite(part, end, rawjson.Lenient), parts.Close())
}

// Ask is [Question.Answer] on a team's server.
func Ask(ctx context.Context, server *team.Outbox, q Question, out io.Writer) (notes []string, err error) {
	body, err := json.Marshal(q, json.OmitZeroStructFields(true), rawjson.Lenient)
	if err != nil {
		return nil, err
	}
	response, err := server.Post(ctx, Path+q.command(), body)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	end, err := readAnswer(response, out)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the answer of %s is not whole: %w", server.Server(), err)
	case end.Error == "":
		return end.Notes, nil
	}
	err = errors.New(end.Error)
	if end.Hint != "" {
		err = hint.With(err, end.Hint)
	}
	if end.IsVerdict {
		err = &VerdictError{err}
	}
	return end.Notes, err
}

func readAnswer(response *http.Response, out io.Writer) (end ending, err error) {
	_, params, _ := mime.ParseMediaType(response.Header.Get("Content-Type")) // with no boundary, there is no part
	parts := multipart.NewReader(response.Body, params["boundary"])
	part, err := parts.NextRawPart()
	if err != nil {
		return end, err
	}
	if _, err := io.Copy(out, part); err != nil {
		return end, err
	}
	if part, err = parts.NextRawPart(); err != nil {
		return end, err
	}
	err = json.UnmarshalRead(io.LimitReader(part, maxEnding), &end, rawjson.Lenient)
	return end, err
}
