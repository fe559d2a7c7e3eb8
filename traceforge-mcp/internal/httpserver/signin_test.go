package httpserver

import (
	"net/http"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/httpserver/token"
)

func cookieOf(t *testing.T, signedIn answer) string {
	t.Helper()
	require.Equal(t, http.StatusSeeOther, signedIn.status)
	require.Len(t, signedIn.cookies, 1)
	c := signedIn.cookies[0]
	assert.True(t, c.HttpOnly)
	assert.Equal(t, http.SameSiteLaxMode, c.SameSite)
	assert.NotContains(t, c.Value, own)
	return "Cookie: " + c.Name + "=" + c.Value
}

// submit sends a token from the form at address.
func submit(t *testing.T, address, secret string) answer {
	t.Helper()
	return call(t, http.MethodPost, address, "token="+secret, "Content-Type: application/x-www-form-urlencoded", "Sec-Fetch-Site: same-origin")
}

func TestLinkSignsInOneBrowser(t *testing.T) {
	s, _ := start(t, config(t), namedRoutes()...)
	assert.NotContains(t, s.ViewerURL(), own)
	assert.Equal(t, http.StatusUnauthorized, call(t, http.MethodGet, s.ViewerURL()+"x", "").status)
	assert.Empty(t, call(t, http.MethodHead, s.ViewerURL(), "").cookies, "a link checker does not use it up")

	cookie := cookieOf(t, call(t, http.MethodGet, s.ViewerURL(), ""))
	assert.Equal(t, "viewer", call(t, http.MethodGet, s.URL(), "", cookie).body)
	assert.Equal(t, http.StatusUnauthorized, call(t, http.MethodGet, s.URL(), "", cookie+"x").status)
	assert.Equal(t, "/", call(t, http.MethodGet, s.ViewerURL(), "", cookie).header.Get("Location"))

	fromALog := call(t, http.MethodGet, s.ViewerURL(), "")
	assert.Empty(t, fromALog.cookies)
	assert.Contains(t, fromALog.body, "That link has been used")
}

func TestLinkExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBrowsers("1")
		<-time.After(LinkLifetime + time.Second) // on the test's own clock
		assert.False(t, b.useLink(b.code))
	})
}

func TestCookieOpensOnlyPages(t *testing.T) {
	s, _ := start(t, config(t), namedRoutes()...)
	signedIn := call(t, http.MethodGet, s.ViewerURL(), "")
	for _, secret := range []string{cookieOf(t, signedIn), "Authorization: Bearer " + signedIn.cookies[0].Value, "Authorization: Bearer " + s.gate.browsers.code} {
		for _, path := range []string{"/mcp", "/v1/traces"} {
			assert.Equal(t, http.StatusUnauthorized, call(t, http.MethodPost, s.URL()+path, "", secret).status)
		}
	}
}

func TestFormTakesTheToken(t *testing.T) {
	s, _ := start(t, config(t), namedRoutes()...)
	assert.Contains(t, call(t, http.MethodGet, s.URL(), "").body, `action="/signin"`)
	for _, guess := range []string{"guess", ""} {
		wrong := submit(t, s.URL()+signInPath, guess)
		assert.Empty(t, wrong.cookies)
		assert.Contains(t, wrong.body, "That is not the token")
	}
	assert.Equal(t, "viewer", call(t, http.MethodGet, s.URL(), "", cookieOf(t, submit(t, s.URL()+signInPath, own+"%0A"))).body)
}

func TestSigningInKeepsTheLink(t *testing.T) {
	s, _ := start(t, config(t), namedRoutes()...)
	const link = "/trace?id=a%26b&page=2"
	form := call(t, http.MethodGet, s.URL()+link, "", "Accept: text/html").header.Get("Location")
	assert.NotContains(t, submit(t, s.URL()+form, "guess").body, "action=", "the form goes to its own address again")
	assert.Equal(t, link, submit(t, s.URL()+form, own).header.Get("Location"))

	for _, elsewhere := range []string{"https://site.example/", "//site.example", `/\site.example`, `/./\site.example`, "/.//site.example", "/\t/site.example", "javascript:1", "*"} {
		next := submit(t, s.URL()+"/signin?next="+url.QueryEscape(elsewhere), own).header.Get("Location")
		assert.Regexp(t, `^/($|[^/\\])`, next, elsewhere)
	}
}

func TestSigningOutAndRevokingEndACookie(t *testing.T) {
	c := config(t)
	s, _ := start(t, c, namedRoutes()...)
	tokens := token.In(c.Store.Dir())
	secret, err := tokens.Add("dana", caller.Reader)
	require.NoError(t, err)
	signIn := func() string { return cookieOf(t, submit(t, s.URL()+signInPath, secret)) }
	status := func(cookie string) int { return call(t, http.MethodGet, s.URL(), "", cookie).status }
	laptop, phone := signIn(), signIn()

	assert.Contains(t, call(t, http.MethodGet, s.URL()+signOutPath, "", laptop).body, "Sign out")
	assert.Equal(t, http.StatusOK, status(laptop), "a link alone signs nobody out")
	assert.Negative(t, call(t, http.MethodPost, s.URL()+signOutPath, "", laptop).cookies[0].MaxAge)
	assert.Equal(t, http.StatusUnauthorized, status(laptop))
	assert.Equal(t, http.StatusOK, status(phone))

	require.NoError(t, tokens.Revoke("dana"))
	assert.Equal(t, http.StatusUnauthorized, status(phone))
}

func TestATabThatIsSignedInIsNotAskedAgain(t *testing.T) {
	c := config(t)
	s, _ := start(t, c, namedRoutes()...)
	secret, err := token.In(c.Store.Dir()).Add("dana", caller.Reader)
	require.NoError(t, err)
	cookie := cookieOf(t, submit(t, s.URL()+signInPath, secret))
	form := s.URL() + "/signin?next=%2Fcost"
	assert.Equal(t, "/cost", call(t, http.MethodGet, form, "", cookie).header.Get("Location"))
	assert.Equal(t, http.StatusUnauthorized, call(t, http.MethodGet, form+"&another", "", cookie).status)

	require.NoError(t, token.In(c.Store.Dir()).Revoke("dana"))
	assert.Equal(t, http.StatusUnauthorized, call(t, http.MethodGet, form, "", cookie).status)
}

func TestAReviewWaitsForItsReviewerToSignIn(t *testing.T) {
	tm := newCrew(t)
	const review = "&id=" + ownRun + "&verdict=rejected&reason=Too+%3Cmuch%3E"
	asked := call(t, http.MethodPost, tm.URL()+reviewPath, review, "Content-Type: application/x-www-form-urlencoded")
	for _, page := range []answer{asked, submit(t, tm.URL()+signInPath, "guess"+review), submit(t, tm.URL()+signInPath, tm.tokens["read"]+review)} {
		assert.Contains(t, page.body, "your review has not been recorded yet")
		assert.Contains(t, page.body, `name="reason" value="Too &lt;much&gt;"`)
		assert.NotContains(t, page.body, tm.tokens["read"])
		assert.Empty(t, page.cookies)
	}
	signedIn := submit(t, tm.URL()+signInPath, tm.tokens["review"]+review)
	assert.Equal(t, http.StatusTemporaryRedirect, signedIn.status)
	assert.Equal(t, reviewPath, signedIn.header.Get("Location"))
}

func TestAnotherSiteCannotPost(t *testing.T) {
	c := config(t)
	c.AllowHosts = []string{"runs.example"}
	s, _ := start(t, c, namedRoutes()...)
	cookie := cookieOf(t, call(t, http.MethodGet, s.ViewerURL(), ""))
	for _, c := range []struct {
		method, site, origin string
		want                 int
	}{
		{"POST", "same-origin", "null", 200},                 // from a page that sends no referrer
		{"POST", "same-origin", "https://runs.example", 200}, // through a proxy that changes Host
		{"POST", "", "http://runs.example", 200},
		{"POST", "", s.URL(), 200},
		{"GET", "cross-site", "", 200}, // a link
		{"GET", "cross-site", "https://site.example", 403},
		{"POST", "cross-site", "https://site.example", 403},
		{"POST", "cross-site", "", 403},
		{"POST", "same-site", "http://127.0.0.1:9", 403},
		{"POST", "", "http://runs.example:8080", 403},
		{"POST", "", "null", 403},
	} {
		got := call(t, c.method, s.URL()+"/trace", "", cookie, "Sec-Fetch-Site: "+c.site, "Origin: "+c.origin)
		assert.Equal(t, c.want, got.status, c)
	}
}
