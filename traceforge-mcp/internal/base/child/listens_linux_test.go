package child

import (
	"net"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyADescendantsPortIsItsOwn(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	port := listener.Addr().(*net.TCPAddr).Port
	listens := func() [2]bool {
		listens, known := Listens(port)
		return [2]bool{listens, known}
	}
	assert.Equal(t, [2]bool{false, true}, listens(), "this process is not its own descendant")

	socket, err := listener.File()
	require.NoError(t, err)
	server := exec.Command("cat")
	server.ExtraFiles = []*os.File{socket}
	input, err := server.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	socket.Close()
	listener.Close()
	assert.Equal(t, [2]bool{true, true}, listens())

	input.Close()
	require.NoError(t, server.Wait())
	assert.Equal(t, [2]bool{false, false}, listens())
}
