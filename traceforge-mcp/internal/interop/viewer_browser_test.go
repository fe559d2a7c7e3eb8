//go:build interop

package interop

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
)

// chromium is a tab of a real browser, in which every action must succeed.
type chromium struct {
	t   *testing.T
	ctx context.Context
}

// otherName leads the browser to loopback too. No other name leads anywhere.
const otherName = "traces.test"

// startChromium also fails the test if a page ever writes to the console, as
// it does on a breach of its content security policy.
func startChromium(t *testing.T) chromium {
	path, err := exec.LookPath("chromium")
	require.NoError(t, err)
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(path), chromedp.Flag("no-sandbox", os.Getuid() == 0)}
	for flag := range strings.FieldsSeq("headless disable-gpu disable-quic no-first-run " +
		"disable-background-networking disable-component-update disable-sync") {
		options = append(options, chromedp.Flag(flag, true))
	}
	// A name that is not loopback's has a browser leave out headers, as it does on a network.
	options = append(options, chromedp.Flag("host-resolver-rules", "MAP "+otherName+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...) // with a new profile, which it removes
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	c, console := chromium{t, ctx}, chromedp.Console(ctx)
	t.Cleanup(func() {
		inPage[bool](c, `console.log("the end"), true`)
		for message, err := range console {
			if !assert.NoError(t, err) || message.Text == "the end" {
				break
			}
			// A page's own status is checked as it loads, and advice on password forms is no fault.
			if !strings.Contains(message.Text, "responded with a status of 40") && !strings.HasPrefix(message.Text, "[DOM] Password") {
				t.Errorf("in the console: %s", message)
			}
		}
	})
	c.do(chromedp.EmulateViewport(1280, 900))
	return c
}

func (c chromium) do(steps ...chromedp.Action[chromedp.Void]) {
	c.t.Helper()
	require.NoError(c.t, chromedp.Do(c.ctx, steps...))
}

// load runs steps that lead to a new page, and waits for it.
func (c chromium) load(steps ...chromedp.Action[chromedp.Void]) {
	c.t.Helper()
	c.loadWith(http.StatusOK, steps...)
}

func (c chromium) loadWith(status int, steps ...chromedp.Action[chromedp.Void]) {
	c.t.Helper()
	response, err := chromedp.RunResponse(c.ctx, steps...)
	require.NoError(c.t, err)
	require.EqualValues(c.t, status, response.Status, response.URL)
}

// inSight reports whether the top of an element is in the window, with nothing over it.
func (c chromium) inSight(selector string) bool {
	c.t.Helper()
	return inPage[bool](c, fmt.Sprintf(`(e => (r => e.contains(document.elementFromPoint(r.left + 4, r.top + 4)))(e.getClientRects()[0]))(document.querySelector(%q))`, selector))
}

// fitsEveryScreen checks that the page needs no scrolling sideways.
func (c chromium) fitsEveryScreen(page string) {
	c.t.Helper()
	for _, width := range []int64{360, 1280} {
		c.do(chromedp.EmulateViewport(width, 900))
		assert.LessOrEqual(c.t, inPage[int64](c, "document.documentElement.scrollWidth"), width, page)
	}
}

// openReport exports a report, and opens it as a file.
func (c chromium) openReport(home, id string) {
	c.t.Helper()
	path := filepath.Join(c.t.TempDir(), "report.html")
	output(c.t, traceforge, "--home", home, "export", "--format", "html", "-o", path, "--", id)
	c.do(chromedp.Navigate("file://" + path))
}

var pdfPage = regexp.MustCompile(`/Type\s*/Page\b`)

// printedPages counts the sheets of A4 that the page takes.
func (c chromium) printedPages() int {
	c.t.Helper()
	pdf, err := chromedp.Run(c.ctx, chromedp.PrintToPDF(chromedp.PDFPaper(chromedp.PaperA4)))
	require.NoError(c.t, err)
	return len(pdfPage.FindAll(pdf, -1))
}

// follow takes a link by keyboard.
func (c chromium) follow(selector string) {
	c.t.Helper()
	c.load(chromedp.Focus(chromedp.CSS(selector)), chromedp.KeyEvent(kb.Enter))
}

func (c chromium) text(selector string) string {
	c.t.Helper()
	return inPage[string](c, fmt.Sprintf("document.querySelector(%q).innerText", selector))
}

func (c chromium) count(selector string) int {
	c.t.Helper()
	return inPage[int](c, fmt.Sprintf("document.querySelectorAll(%q).length", selector))
}

func inPage[T any](c chromium, expression string) T {
	c.t.Helper()
	value, err := chromedp.Run(c.ctx, chromedp.Evaluate[T](expression))
	require.NoError(c.t, err)
	return value
}

// signedInChromium serves st, and opens the link that serve prints.
func signedInChromium(t *testing.T, st *catalog.Store) chromium {
	_, link := startServe(t, st.Dir())
	c := startChromium(t)
	c.load(chromedp.Navigate(link))
	return c
}
