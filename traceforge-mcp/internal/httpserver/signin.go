package httpserver

import (
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/httpserver/token"
)

// LinkLifetime is how long the link of [Server.ViewerURL] works, if unused.
// The link may end up in a log file, so it must not stay good.
const LinkLifetime = time.Hour

const (
	signInPath  = "/signin"
	signOutPath = "/signout"
	reviewPath  = "/review"
	// maxForm leaves room for a review that waits for its reviewer to sign in.
	maxForm = 256 << 10
	// maxBrowsers is how many may be signed in with one token. One more signs out
	// the first.
	maxBrowsers = 256
)

// browsers knows which token each browser signed in with, until the server stops.
// Its secrets are random, so none tells anything of a token.
type browsers struct {
	cookieName string
	code       string // in the link
	expires    time.Time
	used       atomic.Bool

	mu      sync.Mutex
	tokens  map[token.Hash]token.Hash   // by the hash of a cookie
	cookies map[token.Hash][]token.Hash // by the hash of a token, the oldest first
}

func newBrowsers(port string) *browsers {
	return &browsers{
		cookieName: "traceforge_" + port, // cookies do not tell ports apart, so two servers need two names
		code:       rand.Text(), expires: time.Now().Add(LinkLifetime),
		tokens: map[token.Hash]token.Hash{}, cookies: map[token.Hash][]token.Hash{},
	}
}

func (b *browsers) link() string { return signInPath + "?code=" + b.code }

// useLink reports whether code is that of the link, for the first time.
func (b *browsers) useLink(code string) bool {
	return token.HashOf(code) == token.HashOf(b.code) && time.Now().Before(b.expires) && !b.used.Swap(true)
}

func (b *browsers) cookieOf(r *http.Request) (hash token.Hash) {
	if cookie, err := r.Cookie(b.cookieName); err == nil {
		hash = token.HashOf(cookie.Value)
	}
	return hash
}

// tokenOf returns the hash of the token that r's browser signed in with.
func (b *browsers) tokenOf(r *http.Request) (_ token.Hash, signedIn bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	hash, signedIn := b.tokens[b.cookieOf(r)]
	return hash, signedIn
}

// signIn gives r's browser a cookie that stands for a token.
func (b *browsers) signIn(w http.ResponseWriter, r *http.Request, with token.Hash) {
	value := rand.Text()
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.tokens, b.cookieOf(r))
	cookies := b.cookies[with]
	if len(cookies) == maxBrowsers {
		delete(b.tokens, cookies[0])
		cookies = cookies[1:]
	}
	b.cookies[with], b.tokens[token.HashOf(value)] = append(cookies, token.HashOf(value)), with
	b.setCookie(w, r, value, 0)
}

// signOut also ends any copy of the browser's cookie.
func (b *browsers) signOut(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.tokens, b.cookieOf(r))
	b.setCookie(w, r, "", -1)
}

func (b *browsers) setCookie(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: b.cookieName, Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

func (g *gate) signInRoutes() []route {
	return []route{
		{"GET " + signInPath, browser, public, http.HandlerFunc(g.followLink)},
		{"POST " + signInPath, browser, public, http.MaxBytesHandler(http.HandlerFunc(g.takeToken), maxForm)},
		{"GET " + signOutPath, browser, public, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			show(w, http.StatusOK, page{Title: "Sign out of TraceForge", SignOut: true})
		})},
		{"POST " + signOutPath, browser, public, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			g.browsers.signOut(w, r)
			redirect(w, r, signInPath)
		})},
	}
}

// followLink takes the code in the link that the server printed, or else asks for
// a token.
func (g *gate) followLink(w http.ResponseWriter, r *http.Request) {
	code := r.URL.Query().Get("code")
	switch {
	case r.Method == http.MethodHead, r.URL.Query().Has("another"): // a link checker must not use the code up
		askForToken(w, page{})
	case g.browsers.useLink(code):
		g.browsers.signIn(w, r, g.own)
		redirect(w, r, nextPage(r))
	case g.signedIn(r):
		redirect(w, r, nextPage(r))
	case code == "":
		askForToken(w, page{})
	default:
		askForToken(w, page{Alert: "That link has been used, or has expired."})
	}
}

// signedIn reports whether r's browser signed in with a token that is still good.
func (g *gate) signedIn(r *http.Request) bool {
	hash, found := g.browsers.tokenOf(r)
	if !found {
		return false
	}
	_, err := g.holder(hash)
	return err == nil
}

// takeToken signs a browser in. If its form holds a review that was waiting, the browser is
// told to send that again.
func (g *gate) takeToken(w http.ResponseWriter, r *http.Request) {
	hash := token.HashOf(strings.TrimSpace(r.PostFormValue("token")))
	form := page{Review: waitingReview(r)}
	who, err := g.holder(hash)
	switch {
	case errors.Is(err, token.ErrUnknown):
		form.Alert = "That is not the token, or it has been revoked."
	case err != nil:
		form.Alert = "That token could not be checked. The server's log says why."
	case form.Review != nil && !who.May(caller.Review):
		form.Alert = "That token may not review."
	case form.Review != nil:
		g.browsers.signIn(w, r, hash)
		w.Header().Set("Cache-Control", "no-store")
		http.Redirect(w, r, reviewPath, http.StatusTemporaryRedirect)
		return
	default:
		g.browsers.signIn(w, r, hash)
		redirect(w, r, nextPage(r))
		return
	}
	if err != nil {
		refusef(http.StatusUnauthorized, "%s", err).log(g.log, r)
	}
	askForToken(w, form)
}

// waitingReview returns the fields of the review in r's form, or nil if it has none.
func waitingReview(r *http.Request) url.Values {
	if r.PostFormValue("verdict") == "" {
		return nil
	}
	fields := maps.Clone(r.PostForm)
	fields.Del("token")
	return fields
}

// sendToSignIn asks for a token, and remembers the page that r was for, or the review that it
// held. A browser is redirected first, since only so does it keep the part of a link after a #.
func sendToSignIn(w http.ResponseWriter, r *http.Request) {
	form := page{Action: signInPath}
	wanted := r.URL.RequestURI()
	switch {
	case r.Method == http.MethodPost:
		r.Body = http.MaxBytesReader(w, r.Body, maxForm/2)
		form.Review = waitingReview(r)
		if form.Review == nil {
			form.Alert = "Your sign-in had ended, so what you sent was not taken. Sign in, and send it again."
		}
	case wanted != "/" && r.Method == http.MethodGet:
		form.Action += "?next=" + url.QueryEscape(wanted)
		if strings.Contains(r.Header.Get("Accept"), "text/html") {
			redirect(w, r, form.Action)
			return
		}
	}
	askForToken(w, form)
}

func askForToken(w http.ResponseWriter, form page) {
	form.Title, form.SignIn = "Sign in to TraceForge", true
	show(w, http.StatusUnauthorized, form)
}

// nextPage returns where to go after signing in, which is never another site.
func nextPage(r *http.Request) string {
	next, err := url.ParseRequestURI(r.URL.Query().Get("next"))
	if err != nil || next.Scheme != "" || !strings.HasPrefix(next.Path, "/") || strings.HasPrefix(next.Path, "//") {
		return "/"
	}
	return next.RequestURI() // in which a backslash is escaped
}

func redirect(w http.ResponseWriter, r *http.Request, address string) {
	w.Header().Set("Cache-Control", "no-store")
	http.Redirect(w, r, address, http.StatusSeeOther)
}
