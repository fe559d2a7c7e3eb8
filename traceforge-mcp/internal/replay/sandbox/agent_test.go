//go:build linux || darwin

package sandbox

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	_ "modernc.org/sqlite"
)

const agentArg = "be-an-agent"

// TestMain also plays the agent, whose arguments are its tool calls, each as "TOOL ARGUMENT".
// It prints a line for each: the result, or "error:" and the error.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != agentArg {
		os.Exit(m.Run())
	}
	for _, call := range os.Args[2:] {
		tool, argument, _ := strings.Cut(call, " ")
		result, err := tools[tool](os.ExpandEnv(argument))
		if err != nil {
			result = "error: " + err.Error()
		}
		fmt.Println(result)
	}
}

var tools = map[string]func(string) (string, error){
	"post": func(address string) (string, error) {
		client := http.Client{Transport: new(http.Transport)} // with no proxy
		response, err := client.Post("http://"+address+"/refunds", "text/plain", strings.NewReader("65"))
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return string(body), err
	},
	"tcp":  func(address string) (string, error) { return talk("tcp", address) },
	"unix": func(address string) (string, error) { return talk("unix", address) },
	"udp":  func(address string) (string, error) { return talk("udp", address) },
	"udp-connect": func(address string) (string, error) {
		conn, err := net.Dial("udp", address)
		if err == nil {
			_, err = conn.Write([]byte("agent"))
		}
		return "sent", err
	},
	"udp-sendto": func(address string) (string, error) {
		conn, to, err := unconnected(address)
		if err == nil {
			_, err = conn.WriteToUDP([]byte("agent"), to)
		}
		return "sent", err
	},
	"udp-sendmsg": func(address string) (string, error) {
		conn, to, err := unconnected(address)
		if err == nil {
			_, _, err = conn.WriteMsgUDP([]byte("agent"), nil, to)
		}
		return "sent", err
	},
	"serve":      func(address string) (string, error) { return serveEcho("tcp", address) },
	"serve-unix": func(address string) (string, error) { return serveEcho("unix", address) },
	"own": func(network string) (string, error) {
		address := "127.0.0.1:0"
		if network == "unix" {
			address = os.TempDir() + "/own.sock"
		}
		address, err := serveEcho(network, address)
		if err != nil {
			return "", err
		}
		return talk(network, address)
	},
	"insert": func(path string) (string, error) {
		if err := execute(path, "insert into refunds values (65)"); err != nil {
			return "", err
		}
		return countRefunds(path)
	},
	"count": countRefunds,
	"read": func(path string) (string, error) {
		content, err := os.ReadFile(path)
		return string(content), err
	},
	"write":    func(path string) (string, error) { return "done", os.WriteFile(path, []byte("agent"), 0o600) },
	"remove":   func(path string) (string, error) { return "done", os.Remove(path) },
	"chmod":    func(path string) (string, error) { return "done", os.Chmod(path, 0o777) },
	"touch":    func(path string) (string, error) { return "done", os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)) },
	"truncate": func(path string) (string, error) { return "done", os.Truncate(path, 0) },
	"uid":      func(string) (string, error) { return strconv.Itoa(os.Getuid()), nil }, //nolint:unparam // as the others
	"input": func(string) (string, error) {
		input, err := io.ReadAll(os.Stdin)
		return string(input), err
	},
	"leave": func(string) (string, error) {
		cmd := exec.Command(os.Args[0], agentArg, "wait")
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		if err := cmd.Start(); err != nil {
			return "", err
		}
		return strconv.Itoa(cmd.Process.Pid), nil
	},
	"wait": func(string) (string, error) { //nolint:unparam // as the others
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGUSR1)
		fmt.Println("waiting")
		return (<-signals).String(), nil
	},
	"exit": func(code string) (string, error) {
		n, _ := strconv.Atoi(code)
		os.Exit(n)
		return "", nil
	},
}

// talk sends a word, and returns the answer.
func talk(network, address string) (string, error) {
	conn, err := net.Dial(network, address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, sendErr := conn.Write([]byte("agent"))
	answer := make([]byte, 5)
	_, err = io.ReadFull(conn, answer)
	return string(answer), errors.Join(sendErr, err)
}

func unconnected(address string) (conn *net.UDPConn, to *net.UDPAddr, err error) {
	if to, err = net.ResolveUDPAddr("udp", address); err != nil {
		return nil, nil, err
	}
	conn, err = net.ListenUDP("udp", nil)
	return conn, to, err
}

// serveEcho starts a server for as long as the process lives, and returns its address.
func serveEcho(network, address string) (string, error) {
	if network == "udp" {
		conn, err := net.ListenPacket(network, address)
		if err != nil {
			return "", err
		}
		go echoDatagrams(conn, func(string) {})
		return conn.LocalAddr().String(), nil
	}
	listener, err := net.Listen(network, address)
	if err != nil {
		return "", err
	}
	go echoStreams(listener, func() {})
	return listener.Addr().String(), nil
}

func echoStreams(listener net.Listener, seen func()) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		seen()
		go func() {
			defer conn.Close()
			_, _ = io.Copy(conn, conn)
		}()
	}
}

func echoDatagrams(conn net.PacketConn, seen func(string)) {
	datagram := make([]byte, 512)
	for {
		n, from, err := conn.ReadFrom(datagram)
		if err != nil {
			return
		}
		seen(string(datagram[:n]))
		_, _ = conn.WriteTo(datagram[:n], from)
	}
}

func execute(path, statement string) error {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.Exec(statement)
	return err
}

func countRefunds(path string) (count string, err error) {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return "", err
	}
	defer db.Close()
	err = db.QueryRow("select count(*) from refunds").Scan(&count)
	return count, err
}
