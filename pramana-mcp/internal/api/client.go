// Package api reads Pramana's HTTP API.
//
// A [Client] can send nothing but GET, keeps at most [MaxInFlight] requests
// open, and sends its key to one origin only. The key is masked in everything
// that it returns, errors included.
package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/sync/semaphore"
)

const (
	// MaxInFlight stays below the size of the service's database pool.
	MaxInFlight = 8
	// maxBody is the largest reply that is read, in bytes, once decompressed.
	maxBody = 64 << 20

	defaultURL = "https://www.reliai.in/api"
	keyMask    = "[API key]"
	// A key shorter than this is a placeholder, and would match ordinary words.
	shortestSecret = 8
)

// lenient admits what recorded content may hold. Ill-formed text becomes U+FFFD.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Config holds a Client's settings.
type Config struct {
	URL       string        // the API's base; Pramana's own if empty
	Key       string        // the bearer token
	UserAgent string        // sent with each request
	RetryWait time.Duration // the first pause before a retry; 100 ms if zero
}

// Client reads one Pramana account. It is safe for concurrent use.
type Client struct {
	base      string
	key       string
	userAgent string
	unusable  error // what is wrong with the settings, if anything
	http      *retryablehttp.Client
	slots     *semaphore.Weighted
	pause     pause
}

// New returns a client without touching the network. If the settings cannot
// work, every request fails with an error that says how to mend them.
func New(config Config) *Client {
	c := &Client{
		base:      strings.TrimRight(cmp.Or(strings.TrimSpace(config.URL), defaultURL), "/"),
		key:       strings.TrimSpace(config.Key),
		userAgent: config.UserAgent,
		slots:     semaphore.NewWeighted(MaxInFlight),
	}
	c.unusable = cmp.Or(checkKey(c.key), checkURL(c.base))
	c.http = newRetrier(cmp.Or(config.RetryWait, 100*time.Millisecond), &c.pause)
	return c
}

func checkKey(key string) error {
	if key == "" {
		return errors.New("PRAMANA_API_KEY is not set; " + keyAdvice)
	}
	if strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("PRAMANA_API_KEY holds a space or a character outside ASCII; set it to the key alone")
	}
	return nil
}

// checkURL never quotes base, which may hold a password or a misplaced key.
func checkURL(base string) error {
	u, err := url.Parse(base)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") ||
		u.User != nil || strings.ContainsAny(base, "?#") {
		return errors.New("PRAMANA_API_URL is not usable; give an address like " + defaultURL +
			", with no user name or query")
	}
	return nil
}

// URL returns the API's base address, or "" if the settings are unusable.
func (c *Client) URL() string {
	if c.unusable != nil {
		return ""
	}
	return c.mask(c.base)
}

// get decodes the reply to GET path, which is already escaped.
func get[T any](ctx context.Context, c *Client, path string) (T, error) {
	var reply T
	body, err := c.fetch(ctx, path)
	if err == nil {
		err = explainShape(json.Unmarshal(body, &reply, lenient))
	}
	if err != nil {
		return reply, &maskedError{text: c.mask(err.Error()), notFound: errors.Is(err, ErrNotFound)}
	}
	return reply, nil
}

// fetch returns the well-formed JSON that a successful GET brings. A request
// keeps its slot between retries, so a struggling server sees less traffic.
func (c *Client) fetch(ctx context.Context, path string) (jsontext.Value, error) {
	if c.unusable != nil {
		return nil, c.unusable
	}
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return nil, c.explainTransport(err)
	}
	defer c.slots.Release(1)
	if err := c.pause.wait(ctx); err != nil {
		return nil, err
	}

	got, err := c.send(ctx, path)
	if err != nil {
		return nil, c.explainTransport(err)
	}
	if len(got.body) > maxBody {
		return nil, fmt.Errorf("the API's reply is over the limit of %d MiB; "+
			"read this record in Pramana itself, or check PRAMANA_API_URL", maxBody>>20)
	}
	// Formatting undoes needless escapes, behind which the key could hide.
	if got.body.Format(lenient, jsontext.PreserveRawStrings(false)) != nil {
		return nil, c.explainNotJSON(got)
	}
	if len(c.key) >= shortestSecret {
		quoted, _ := jsontext.AppendQuote(nil, c.key) // checkKey admits only ASCII
		got.body = bytes.ReplaceAll(got.body, quoted[1:len(quoted)-1], []byte(keyMask))
	}
	if got.status != http.StatusOK {
		return nil, c.explainStatus(got)
	}
	return got.body, nil
}

// answer is the last response to a request.
type answer struct {
	status     int
	retryAfter time.Duration
	body       jsontext.Value // unchecked, and unread if the retries ran out
}

// send is the only place where a request is made.
func (c *Client) send(ctx context.Context, path string) (got answer, err error) {
	req, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, c.base+path, nil)
	if err != nil {
		return got, err
	}
	req.Header.Set("Authorization", "Bearer "+c.key)
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", c.userAgent)
	// Reading inside the handler has a connection that drops mid-body retried.
	req.SetResponseHandler(func(resp *http.Response) (err error) {
		got.body, err = io.ReadAll(io.LimitReader(resp.Body, maxBody+1))
		return err
	})
	resp, err := c.http.Do(req)
	if resp != nil {
		resp.Body.Close()
		got.status, got.retryAfter = resp.StatusCode, retryAfter(resp)
	}
	return got, err
}

func (c *Client) mask(text string) string {
	if len(c.key) < shortestSecret {
		return text
	}
	return strings.NewReplacer(c.key, keyMask, url.QueryEscape(c.key), keyMask).Replace(text)
}

// tracePath returns a trace's route. Whatever id holds, it stays one segment.
func tracePath(id string) string {
	segment := url.PathEscape(id)
	if id == "." || id == ".." {
		segment = strings.Repeat("%2E", len(id))
	}
	return "/v1/traces/" + segment
}
