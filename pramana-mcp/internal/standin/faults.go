package standin

import (
	"io"
	"net/http"
	"strings"
)

// Body answers with body, as JSON, whatever it holds.
func Body(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body) // the client may have gone
	}
}

// Status answers with an error in the API's own form.
func Status(code int, message string) http.HandlerFunc {
	return Body(code, string(encode(map[string]string{"error": message})))
}

// Throttle answers 429, with seconds as its Retry-After.
func Throttle(seconds string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", seconds)
		Status(http.StatusTooManyRequests, "slow down")(w, r)
	}
}

// HTML answers as a proxy does, with a page that repeats the request's key.
func HTML(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(code)
		_, _ = io.WriteString(w, "<!doctype html><p>Sign in. You sent "+Key)
	}
}

// Drop closes the connection without an answer.
func Drop(http.ResponseWriter, *http.Request) {
	panic(http.ErrAbortHandler)
}

// DropMidBody closes the connection partway through an answer.
func DropMidBody(w http.ResponseWriter, r *http.Request) {
	Body(http.StatusOK, `[{"trace_`)(w, r)
	_ = http.NewResponseController(w).Flush()
	Drop(w, r)
}

// Hang never answers.
func Hang(_ http.ResponseWriter, r *http.Request) {
	<-r.Context().Done()
}

// Endless answers with a body that goes on for as long as it is read.
func Endless(w http.ResponseWriter, _ *http.Request) {
	blanks := strings.Repeat(" ", 1<<20)
	for {
		if _, err := io.WriteString(w, blanks); err != nil {
			return
		}
	}
}
