package httpserver

import (
	"crypto/rand"
	_ "embed"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// LinkLifetime is how long the link of [Server.ViewerURL] works, if unused.
// The link may end up in a log file, so it must not stay good.
const LinkLifetime = time.Hour

const (
	signInPath = "/signin"
	maxForm    = 16 << 10
)

//go:embed signin.html
var signInPage string

// browsers signs browsers in to the viewer, until the server stops. Its secrets
// are random, so neither tells anything of the token.
type browsers struct {
	cookieName string
	session    string // the cookie's value
	code       string // in the link
	expires    time.Time
	used       atomic.Bool
}

func newBrowsers(port string) *browsers {
	// Cookies do not tell ports apart, so two servers need two names.
	return &browsers{cookieName: "traceforge_" + port, session: rand.Text(), code: rand.Text(), expires: time.Now().Add(LinkLifetime)}
}

func (b *browsers) link() string { return signInPath + "?code=" + b.code }

func (b *browsers) signedIn(r *http.Request) bool {
	cookie, err := r.Cookie(b.cookieName)
	return err == nil && sameSecret(cookie.Value, b.session)
}

// signIn takes the link's code or, from the form, the token. It redirects, so
// that the address bar keeps no secret.
func (b *browsers) signIn(w http.ResponseWriter, r *http.Request, token string) {
	switch code := r.URL.Query().Get("code"); {
	case b.signedIn(r):
	case r.Method == http.MethodPost:
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		if !sameSecret(strings.TrimSpace(r.PostFormValue("token")), token) {
			askForToken(w, "That is not the token.")
			return
		}
	case r.Method != http.MethodGet || code == "":
		askForToken(w, "")
		return
	case !sameSecret(code, b.code) || time.Now().After(b.expires) || b.used.Swap(true):
		askForToken(w, "That link has been used, or has expired.")
		return
	}
	http.SetCookie(w, &http.Cookie{
		Name: b.cookieName, Value: b.session, Path: "/",
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: r.TLS != nil,
	})
	w.Header().Set("Cache-Control", "no-store")
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

// askForToken shows the form. The notice is HTML, and never from a request.
func askForToken(w http.ResponseWriter, notice string) {
	h := w.Header()
	h.Set("Content-Type", "text/html; charset=utf-8")
	h.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'")
	h.Set("Cache-Control", "no-store")
	h.Set("WWW-Authenticate", challenge)
	w.WriteHeader(http.StatusUnauthorized)
	_, _ = io.WriteString(w, strings.Replace(signInPage, "<!--notice-->", notice, 1))
}
