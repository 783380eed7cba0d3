package tokens

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/tfreplan/tfreplan/internal/gate"
	"github.com/tfreplan/tfreplan/internal/login"
	"github.com/tfreplan/tfreplan/internal/value"
)

// reply answers a login.Request, in the one exchange on a connection.
type reply struct {
	Token   string
	RenewAt time.Time
	Error   string
}

// Listen answers on a socket until stop is called, which also ends any mint that is under way and
// removes the socket. The socket's directory must be one that only this user can enter.
func (s *Server) Listen(socket string) (stop func(), err error) {
	var listener *net.UnixListener
	err = withShortPath(socket, func(path string) (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		return err
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // the short path is no longer valid
	// This context is not the run's: after a cancel, Terraform needs tokens to finish what it has begun.
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			if conn, err := listener.Accept(); err == nil {
				running.Go(func() { s.serve(ctx, conn) })
			}
		}
	})
	return func() {
		cancel()
		_ = listener.Close()
		running.Wait()
		_ = os.Remove(socket) // the directory is removed in the end anyway
	}, nil
}

func (s *Server) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var request login.Request
	if value.Decode(conn, &request) != nil {
		return
	}
	var r reply
	var err error
	if r.Token, r.RenewAt, err = s.Token(ctx, request); err != nil {
		r.Error = err.Error()
	}
	_ = json.NewEncoder(conn).Encode(r) // the plugin reports a reply that does not arrive
}

// maxSocketPath is below the 104 bytes that macOS allows, and the 108 of Linux.
const maxSocketPath = 100

// withShortPath calls use with a path to the socket that the system accepts. CI runners have
// long temporary directories, and on Linux an open directory has a short path of its own.
func withShortPath(socket string, use func(path string) error) error {
	if len(socket) <= maxSocketPath {
		return use(socket)
	}
	if runtime.GOOS != "linux" {
		return errors.New("the temporary directory's path is too long for a socket. Set TMPDIR to a shorter one")
	}
	dir, err := os.Open(filepath.Dir(socket))
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(socket)))
}

// execCredential is what client-go reads from a plugin.
type execCredential struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Status     struct {
		Token   string    `json:"token"`
		Expires time.Time `json:"expirationTimestamp,omitzero"`
	} `json:"status"`
}

// Plugin asks the server at a socket for a token, and prints it for client-go. request is the
// value of gate.RequestVariable.
func Plugin(socket, request string, out io.Writer) error {
	var q login.Request
	if value.Decode(strings.NewReader(request), &q) != nil {
		return errors.New("this command is for providers to run during an apply, with " + gate.RequestVariable + " set")
	}
	q.Process = os.Getppid()
	var conn net.Conn
	err := withShortPath(socket, func(path string) (err error) {
		conn, err = net.Dial("unix", path)
		return err
	})
	var r reply
	if err == nil {
		defer conn.Close()
		err = errors.Join(json.NewEncoder(conn).Encode(q), value.Decode(conn, &r))
	}
	switch {
	case err != nil:
		// With tfreplan gone, the provider is left with the token that it would have had without it.
		r = reply{Token: q.Token}
	case r.Error != "":
		return fmt.Errorf("tfreplan has no token to give: %s", r.Error)
	}
	credential := execCredential{APIVersion: gate.PluginAPIVersion, Kind: "ExecCredential"}
	credential.Status.Token, credential.Status.Expires = r.Token, r.RenewAt.UTC()
	return json.NewEncoder(out).Encode(credential)
}
