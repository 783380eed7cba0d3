// Package tokens keeps the tokens of cluster providers alive during an apply.
//
// A renewed plan gives each such provider an exec plugin, which is tfreplan itself (see [Plugin]).
// The provider runs the plugin before its first request, and again whenever the expiry that
// the plugin announced has passed. The plugin asks the [Server] in the tfreplan that runs the apply.
//
// For a token that was issued at 12:00 and lasts 15 minutes, that goes like this:
//
//	12:03  The provider asks. It gets the apply's own token, announced to expire at 12:13.
//	12:13  The provider asks again. The server mints a token, and announces 12:26.
//
// An apply that ends before 12:13 mints nothing.
package tokens

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tfreplan/tfreplan/pkg/renew"
)

const (
	// margin is how long before its end a token is replaced. It covers a slow mint and a clock that is off.
	margin = 2 * time.Minute
	// MintTimeout is the most that one mint may take.
	MintTimeout = 90 * time.Second
	// After a mint has failed, the pause before the next doubles from the first to the longest.
	firstPause, longestPause = 5 * time.Second, time.Minute
)

// Token is a secret with the time up to which it is sure to be alive. That is zero if it has no known end.
type Token struct {
	Secret     string
	AliveUntil time.Time
}

// Issuer is where the tokens of one login come from.
type Issuer interface {
	// Name is the same for all logins that can share their tokens.
	Name() string
	// Own returns the token that the apply itself has.
	Own(request renew.Request) Token
	// Mint returns a new token.
	Mint(ctx context.Context, request renew.Request) (Token, error)
}

// Config is all that a Server is given.
type Config struct {
	// Issuers are by the name of the login.
	Issuers map[string]Issuer
	Now     func() time.Time
	// Warn is told of the first failure of each issuer.
	Warn func(issuer string, cause error)
}

// Server hands out tokens, and remembers which it handed out when.
type Server struct {
	Config
	caches map[string]*cache // by the name of the issuer

	mu      sync.Mutex
	history map[string][]answer // by the name of the login
}

// cache is the current token of one issuer. Its lock is held during a mint, so there is one at a time.
type cache struct {
	mu      sync.Mutex
	token   Token
	renewAt time.Time // zero for never
	pause   time.Duration
	warned  bool
}

// answer is one token that was handed out.
type answer struct {
	at, aliveUntil, renewAt time.Time
	process                 int
	// afterRejection is set if the cluster had just turned the last one down.
	afterRejection bool
}

// NewServer returns a server that is not yet listening.
func NewServer(config Config) *Server {
	s := &Server{Config: config, caches: map[string]*cache{}, history: map[string][]answer{}}
	for _, issuer := range config.Issuers {
		s.caches[issuer.Name()] = &cache{}
	}
	return s
}

// Token answers a request from the provider that runs as a given process. The provider is to ask again
// at renewAt, or never if that is zero.
func (s *Server) Token(ctx context.Context, request renew.Request, process int) (secret string, renewAt time.Time, err error) {
	issuer := s.Issuers[request.Login]
	if issuer == nil {
		return "", time.Time{}, fmt.Errorf("no token is kept for %q", request.Login)
	}
	asked, c := s.Now(), s.caches[issuer.Name()]
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.token.Secret == "" {
		if c.token = issuer.Own(request); !c.token.AliveUntil.IsZero() {
			c.renewAt = c.token.AliveUntil.Add(-margin).Truncate(time.Second)
		}
	}
	if !c.renewAt.IsZero() && !s.Now().Before(c.renewAt) {
		s.renew(ctx, c, issuer, request)
	}
	s.remember(request.Login, answer{at: asked, aliveUntil: c.token.AliveUntil, renewAt: c.renewAt, process: process})
	return c.token.Secret, c.renewAt, nil
}

// renew mints a token. If that fails, the last one stays in use, since it may have some life left.
func (s *Server) renew(ctx context.Context, c *cache, issuer Issuer, request renew.Request) {
	started := s.Now()
	minted, err := issuer.Mint(ctx, request)
	now := s.Now()
	left := minted.AliveUntil.Sub(now)
	switch {
	case err == nil && minted.AliveUntil.IsZero():
		c.token, c.renewAt = minted, time.Time{}
		return
	case err == nil && left <= 0:
		err = errors.New("the token that it returned has expired")
	}
	// A token with little life, such as one that its issuer had cached, is used for half of that.
	wait := max(left-margin, left/2)
	if err == nil {
		c.token, c.pause = minted, 0
	} else {
		if !c.warned && ctx.Err() == nil {
			c.warned = true
			s.Warn(issuer.Name(), err)
		}
		// Providers wait during a mint. One that hangs must not take up most of their time.
		c.pause = min(max(firstPause, 2*c.pause), longestPause)
		wait = max(c.pause, now.Sub(started))
	}
	// client-go reads the time in whole seconds, and would ask for each request once it has passed.
	c.renewAt = now.Add(max(wait, time.Second)).Truncate(time.Second)
}

func (s *Server) remember(login string, given answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, last := range slices.Backward(s.history[login]) {
		if last.process == given.process {
			// client-go asks before the announced time only when a request has come back with 401.
			given.afterRejection = last.renewAt.IsZero() || given.at.Before(last.renewAt)
			break
		}
	}
	s.history[login] = append(s.history[login], given)
}

// WasAlive reports whether a login had a working token through a span of time: the one that it was
// last given outlasted the span, and the cluster turned none down meanwhile. asked is false if the
// login had not used its plugin by the end of the span.
func (s *Server) WasAlive(login string, from, to time.Time) (alive, asked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, given := range s.history[login] {
		switch {
		case given.at.After(to):
		case given.afterRejection && !given.at.Before(from):
			return false, true
		default:
			alive, asked = given.aliveUntil.IsZero() || given.aliveUntil.After(to), true
		}
	}
	return alive, asked
}
