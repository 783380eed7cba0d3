package lab

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"syscall"
)

// endpoint relays TCP to the API server, as a cluster's load balancer does.
type endpoint struct {
	address, target string
	certificates    string // the API server's directory of them

	mu       sync.Mutex
	fault    Fault
	listener net.Listener
	open     []net.Conn
}

func newEndpoint(target, certificates string) (*endpoint, error) {
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	e := &endpoint{address: address, target: target, certificates: certificates}
	return e, e.set("")
}

// set starts a fault, which cuts all connections, or ends it.
func (e *endpoint) set(fault Fault) (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.fault = fault; fault != "" {
		for _, conn := range e.open {
			_ = conn.Close()
		}
		e.open = nil
	}
	switch {
	case fault == Refusing && e.listener != nil:
		err, e.listener = e.listener.Close(), nil
	case fault != Refusing && e.listener == nil:
		if e.listener, err = listenAgain(e.address); err == nil {
			go e.serve(e.listener)
		}
	}
	return err
}

// listenAgain listens on an address that this process has just closed. A child process that was
// starting at that moment holds a copy of the old socket until it has started.
func listenAgain(address string) (listener net.Listener, err error) {
	gaveUp := Await(address+" to be free", func() bool {
		listener, err = net.Listen("tcp", address)
		return !errors.Is(err, syscall.EADDRINUSE)
	})
	return listener, errors.Join(err, gaveUp)
}

func (e *endpoint) serve(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		e.mu.Lock()
		e.open = append(e.open, client)
		switch e.fault {
		case "":
			go e.relay(client)
		case HangingUp, Resetting, Unavailable:
			go e.fail(client, e.fault)
		}
		e.mu.Unlock()
	}
}

func (e *endpoint) relay(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", e.target)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client) // either side may hang up
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// fail reads one request in the API server's name, and then does what the fault says.
func (e *endpoint) fail(client net.Conn, fault Fault) {
	defer client.Close()
	certificate, err := tls.LoadX509KeyPair(filepath.Join(e.certificates, "apiserver.crt"), filepath.Join(e.certificates, "apiserver.key"))
	if err != nil {
		return
	}
	secure := tls.Server(client, &tls.Config{Certificates: []tls.Certificate{certificate}})
	request, err := http.ReadRequest(bufio.NewReader(secure))
	if err != nil {
		return
	}
	_, _ = io.Copy(io.Discard, request.Body)
	if tcp, ok := client.(*net.TCPConn); ok && fault == Resetting {
		_ = tcp.SetLinger(0)
	} else if fault == Unavailable {
		_, _ = io.WriteString(secure, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
	}
}
