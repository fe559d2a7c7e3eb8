//go:build linux || darwin

package sandbox

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"syscall"
)

const (
	streamSocket   = syscall.SOCK_STREAM
	datagramSocket = syscall.SOCK_DGRAM
)

// dials lets each side of the sandbox have the other make a connection, since the
// two may be in different networks. A request is "NETWORK ADDRESS" with a socket,
// on which the connection is sent back. That socket is closed if none could be made.
type dials struct{ *net.UnixConn }

func (d dials) dial(ctx context.Context, network, address string) (net.Conn, error) {
	answers, theirs, err := socketPair(streamSocket)
	if err != nil {
		return nil, err
	}
	defer answers.Close()
	defer context.AfterFunc(ctx, func() { answers.Close() })()
	err = sendFile(d.UnixConn, network+" "+address, theirs)
	theirs.Close()
	if err != nil {
		return nil, err
	}
	_, file, err := receiveFile(answers)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return net.FileConn(file)
}

// serve answers the other side's requests until d is closed.
func (d dials) serve(dial dialer) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	for {
		request, file, err := receiveFile(d.UnixConn)
		if err != nil {
			return
		}
		go answerDial(ctx, dial, request, file)
	}
}

func answerDial(ctx context.Context, dial dialer, request string, file *os.File) {
	answers, err := fileConn(file)
	if err != nil {
		return
	}
	defer answers.Close()
	network, address, _ := strings.Cut(request, " ")
	conn, err := dial(ctx, network, address)
	if err != nil {
		return
	}
	defer conn.Close()
	_ = sendFile(answers, "connected", conn.(syscall.Conn)) // fails only if nobody waits any more
}

func sendFile(to *net.UnixConn, message string, file syscall.Conn) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	err = raw.Control(func(fd uintptr) {
		_, _, sendErr = to.WriteMsgUnix([]byte(message), syscall.UnixRights(int(fd)), nil)
	})
	return errors.Join(err, sendErr)
}

func receiveFile(from *net.UnixConn) (message string, file *os.File, err error) {
	data, rights := make([]byte, 512), make([]byte, syscall.CmsgSpace(4))
	n, rightsLength, _, _, err := from.ReadMsgUnix(data, rights)
	if err != nil {
		return "", nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(rights[:rightsLength])
	if err != nil || len(messages) == 0 {
		return "", nil, errors.New("no connection was made")
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	if err != nil {
		return "", nil, err
	}
	return string(data[:n]), os.NewFile(uintptr(fds[0]), "socket"), nil
}

// socketPair returns two joined sockets: one to use, and one to hand to another process.
func socketPair(kind int) (ours *net.UnixConn, theirs *os.File, err error) {
	syscall.ForkLock.RLock() // macOS cannot make them close-on-exec in one step
	fds, err := syscall.Socketpair(syscall.AF_UNIX, kind, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	theirs = os.NewFile(uintptr(fds[1]), "socket")
	if ours, err = fileConn(os.NewFile(uintptr(fds[0]), "socket")); err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return ours, theirs, nil
}

// fileConn closes file, and returns the Unix socket that it held.
func fileConn(file *os.File) (*net.UnixConn, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.New("not a Unix socket")
	}
	return socket, nil
}
