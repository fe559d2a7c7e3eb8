package budget

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const mib = 1 << 20

func TestAClaimWaitsBrieflyForMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(100 * mib)
		first, second := pool.Reserve(), pool.Reserve()
		require.ErrorIs(t, first.Hold(100*mib), ErrTooLarge)
		require.NoError(t, first.Hold(60*mib))

		began := time.Now()
		require.ErrorIs(t, second.Hold(60*mib), ErrBusy)
		assert.Less(t, time.Since(began), time.Second)

		time.AfterFunc(senderPatience/2, first.Release)
		require.NoError(t, second.Hold(60*mib))
		second.Release()
		assert.EqualValues(t, 100*mib, pool.free)
	})
}

func TestAStalledPeerGivesWay(t *testing.T) {
	for _, c := range []struct {
		name    string
		strides int // sent before it stalls
		wanted  int64
		cut     bool
	}{
		{"at once, if it has sent little", 1, 60 * mib, true},
		{"at once, to a smaller request", 100, 15 * mib, true},
		{"only later, to its like", 100, 60 * mib, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			pool := NewPool(100 * mib)
			upload, other := pool.Reserve(), pool.Reserve()
			require.NoError(t, upload.Hold(90*mib))
			server, peer := net.Pipe()
			go func() { _, _ = peer.Write(make([]byte, c.strides*stride)) }()
			go func() {
				defer upload.Release()
				for err := error(nil); err == nil; {
					_, err = upload.await(server.Read, make([]byte, stride), server.SetReadDeadline)
				}
			}()
			assert.Equal(t, c.cut, other.Hold(c.wanted) == nil, c.name)
			<-time.After(maxGrace) // on the test's own clock
			assert.NoError(t, other.Hold(c.wanted), c.name)
		})
	}
}

func TestReadersClaimForTheLargestEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(100 * mib)
		readers := func() (n int) {
			for c := pool.Reserve(); c.HoldForReading() == nil; c = pool.Reserve() {
				defer c.Release()
				n++
			}
			return n
		}
		assert.Equal(t, readersAtOnce-1, readers(), "each also has the base claim")
		pool.Reserve().Stores(5 * mib)
		assert.Equal(t, 2, readers())
		pool.Reserve().Stores(50 * mib)
		assert.Equal(t, 1, readers())
	})
}

func TestReadAllAtEverySize(t *testing.T) {
	const limit = 3 * stride
	for _, n := range []int64{0, 1, stride - 1, stride, stride + 1, 2 * stride, limit, limit + 1} {
		for _, declared := range []int64{n, -1} {
			sent := strings.Repeat("x", int(n))
			body, err := NewPool(mib).Reserve().ReadAll(iotest.DataErrReader(strings.NewReader(sent)), declared, limit, func(n int64) int64 { return n })
			if n > limit {
				require.ErrorIs(t, err, ErrTooLarge)
			} else {
				require.NoError(t, err)
				assert.Len(t, body, len(sent))
			}
		}
	}
}

func TestWritingRefusesWhatItCouldNeverHold(t *testing.T) {
	echo := Writing(64*mib, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	for body, want := range map[string]int{
		strings.Repeat("x", mib):        http.StatusOK,
		strings.Repeat("x", 2*mib):      http.StatusRequestEntityTooLarge,
		strings.Repeat(`"":0,`, mib/10): http.StatusRequestEntityTooLarge,
	} {
		w := httptest.NewRecorder()
		require.NoError(t, NewPool(15*mib).Admit(w, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), echo))
		assert.Equal(t, want, w.Code)
		assert.Equal(t, want == http.StatusOK, w.Body.Len() == len(body))
	}
}
