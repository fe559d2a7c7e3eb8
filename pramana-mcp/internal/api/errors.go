package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	keyAdvice = "create a key with the engineer or admin role under Settings → API keys at reliai.in, " +
		"put it in PRAMANA_API_KEY in the server's environment, and restart the server"
	urlAdvice = "check that PRAMANA_API_URL is the API's base address, the part before /v1"
)

// ErrNotFound matches the error for a record that the API says it lacks.
var ErrNotFound = errors.New("404 Not Found")

// maskedError wraps nothing, since what it stands for may quote the key.
type maskedError struct {
	text     string
	notFound bool
}

func (e *maskedError) Error() string        { return e.text }
func (e *maskedError) Is(target error) bool { return e.notFound && target == ErrNotFound }

func (c *Client) explainTransport(err error) error {
	if redirect, ok := errors.AsType[redirectError](err); ok {
		return redirect
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("the request was cancelled")
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s did not answer in time; try again, or check PRAMANA_API_URL and the network", c.base)
	}
	return fmt.Errorf("cannot reach %s (%.300s); check PRAMANA_API_URL and the network", c.base, c.mask(err.Error()))
}

// explainNotJSON never quotes the body, which is not the API's.
func (c *Client) explainNotJSON(got answer) error {
	code := got.status
	if code == http.StatusUnauthorized || code >= 500 || transient(code) {
		return c.explainStatus(got)
	}
	what := "something other than JSON"
	if bytes.HasPrefix(bytes.TrimSpace(got.body), []byte("<")) {
		what = "an HTML page, not JSON"
	}
	return fmt.Errorf("%s answered %s with %s; %s, and that no proxy or sign-in page is in the way",
		c.base, statusText(code), what, urlAdvice)
}

func (c *Client) explainStatus(got answer) error {
	var reply struct {
		Error string `json:"error"`
	}
	var said string
	if json.Unmarshal(got.body, &reply, lenient) == nil && reply.Error != "" {
		said = fmt.Sprintf(" (%.300q)", c.mask(reply.Error))
	}

	var advice string
	switch code, wait := got.status, got.retryAfter; {
	case code == http.StatusNotFound:
		return fmt.Errorf("the API answered %w%s; %s", ErrNotFound, said, urlAdvice)
	case code == http.StatusUnauthorized:
		advice = "the key was not accepted: " + keyAdvice
	case code == http.StatusForbidden:
		advice = "the key in PRAMANA_API_KEY may not read this: use one with the engineer or admin role"
	case wait > 0:
		advice = "try again in " + wait.Round(time.Second).String()
	case code >= 500 || transient(code):
		advice = "try again later"
	default:
		advice = urlAdvice
	}
	return fmt.Errorf("the API answered %s%s; %s", statusText(got.status), said, advice)
}

// explainShape rewords a failure to decode well-formed JSON, and passes nil on.
func explainShape(err error) error {
	if err == nil {
		return nil
	}
	var place string
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		place = string(semantic.JSONPointer)
	}
	return fmt.Errorf("the API's reply has an unexpected shape at %.100q; %s", cmp.Or(place, "/"), urlAdvice)
}

func statusText(code int) string {
	return fmt.Sprintf("%d %s", code, cmp.Or(http.StatusText(code), "(unknown status)"))
}
