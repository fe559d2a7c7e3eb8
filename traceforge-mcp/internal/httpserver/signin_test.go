package httpserver

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func cookieOf(t *testing.T, signedIn answer) string {
	t.Helper()
	require.Equal(t, http.StatusSeeOther, signedIn.status)
	assert.Equal(t, "/", signedIn.header.Get("Location"))
	require.Len(t, signedIn.cookies, 1)
	c := signedIn.cookies[0]
	assert.True(t, c.HttpOnly)
	assert.Equal(t, http.SameSiteLaxMode, c.SameSite)
	assert.NotContains(t, c.Value, token)
	return "Cookie: " + c.Name + "=" + c.Value
}

func TestLinkSignsInOneBrowser(t *testing.T) {
	s, _ := start(t, config())
	assert.NotContains(t, s.ViewerURL(), token)
	assert.Equal(t, http.StatusUnauthorized, call(t, http.MethodGet, s.ViewerURL()+"x", "").status)
	assert.Empty(t, call(t, http.MethodHead, s.ViewerURL(), "").cookies, "a link checker does not use it up")

	cookie := cookieOf(t, call(t, http.MethodGet, s.ViewerURL(), ""))
	assert.Equal(t, "viewer", call(t, http.MethodGet, s.URL(), "", cookie).body)
	assert.Equal(t, http.StatusUnauthorized, call(t, http.MethodGet, s.URL(), "", cookie+"x").status)
	assert.Equal(t, http.StatusSeeOther, call(t, http.MethodGet, s.ViewerURL(), "", cookie).status)

	fromALog := call(t, http.MethodGet, s.ViewerURL(), "")
	assert.Empty(t, fromALog.cookies)
	assert.Contains(t, fromALog.body, "That link has been used")
}

func TestLinkExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, w := newBrowsers("1"), httptest.NewRecorder()
		<-time.After(LinkLifetime + time.Second) // on the test's own clock
		b.signIn(w, httptest.NewRequest(http.MethodGet, b.link(), nil), token)
		assert.Equal(t, http.StatusUnauthorized, w.Code)
	})
}

func TestCookieOpensOnlyTheViewer(t *testing.T) {
	s, _ := start(t, config())
	cookie := cookieOf(t, call(t, http.MethodGet, s.ViewerURL(), ""))
	for _, secret := range []string{cookie, "Authorization: Bearer " + s.browsers.session, "Authorization: Bearer " + s.browsers.code} {
		for _, path := range []string{"/mcp", "/v1/traces"} {
			assert.Equal(t, http.StatusUnauthorized, call(t, http.MethodPost, s.URL()+path, "", secret).status)
		}
	}
	assert.Equal(t, http.StatusMethodNotAllowed, call(t, http.MethodPost, s.URL(), "", cookie).status)
}

func TestFormTakesTheToken(t *testing.T) {
	s, _ := start(t, config())
	assert.Contains(t, call(t, http.MethodGet, s.URL(), "").body, `action="`+signInPath+`"`)
	submit := func(value string) answer {
		return call(t, http.MethodPost, s.URL()+signInPath, "token="+value, "Content-Type: application/x-www-form-urlencoded", "Origin: "+s.URL())
	}
	wrong := submit("guess")
	assert.Empty(t, wrong.cookies)
	assert.Contains(t, wrong.body, "That is not the token")
	assert.Equal(t, "viewer", call(t, http.MethodGet, s.URL(), "", cookieOf(t, submit(token+"%0A"))).body)
}
