package team

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
)

// client follows no redirect, which would take the token elsewhere.
var client = http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// do posts a body to the server, with the token.
func (o *Outbox) do(ctx context.Context, path string, body []byte) (*http.Response, error) {
	token, err := o.Token()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, o.Server()+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/jsonl")
	response, err := client.Do(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, errors.Unwrap(err)
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDown, errors.Unwrap(err))
	}
	return response, nil
}

// readShort reads a short answer, and also returns it with its status, fit to quote.
func readShort(response *http.Response) (answer []byte, said string, err error) {
	answer, err = io.ReadAll(io.LimitReader(response.Body, 4096))
	return answer, fmt.Sprintf("%s: %s", response.Status, text.Shorten(strings.TrimSpace(string(answer)), 200)), err
}

// Post sends the server a request that does not wait in the outbox. Any status but 200 is
// an error. The caller closes the response's body.
func (o *Outbox) Post(ctx context.Context, path string, body []byte) (*http.Response, error) {
	response, err := o.do(ctx, path, body)
	if err != nil {
		return nil, fmt.Errorf("ask %s: %w", o.server, err)
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	defer response.Body.Close()
	_, said, _ := readShort(response) // the status says enough
	err = fmt.Errorf("%s answered %s", o.server, said)
	if response.StatusCode == http.StatusNotFound {
		err = hint.With(err, "check the address, and that the server runs this version of traceforge-mcp")
	}
	return nil, err
}

// Check finds out whether the address is a server's, and whether the token may record there.
func (o *Outbox) Check(ctx context.Context) error {
	const patience = 15 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := o.deliver(ctx, nil, 0); err != nil {
		return fmt.Errorf("cannot record to %s: %w", o.server, err)
	}
	return nil
}
