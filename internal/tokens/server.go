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
// An apply that ends before 12:13 mints nothing. A provider that asks sooner than it was told to has
// had its token rejected, as when the session that signed it has ended. That request fails whatever
// the answer is, so the token is only announced as expired. If another request follows, that gets a new one.
package tokens

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tfreplan/tfreplan/internal/login"
)

const (
	// margin is how long before its end a token is replaced. It covers a slow mint and a clock that is off.
	margin = 2 * time.Minute
	// After a mint has failed, the pause before the next doubles from the first to the longest.
	firstPause, longestPause = 5 * time.Second, time.Minute
)

// MintTimeout returns the most that one mint may take. TFREPLAN_MINT_TIMEOUT sets another limit than 90 seconds.
func MintTimeout(getenv func(string) string) time.Duration {
	if limit, err := time.ParseDuration(getenv("TFREPLAN_MINT_TIMEOUT")); err == nil && limit > 0 {
		return limit
	}
	return 90 * time.Second
}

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
	Own(request login.Request) Token
	// Mint returns a new token.
	Mint(ctx context.Context, request login.Request) (Token, error)
}

// Config is all that a Server is given.
type Config struct {
	// Issuers are by the name of the login.
	Issuers map[string]Issuer
	Now     func() time.Time
	// Warn is told of the first failure of each issuer.
	Warn func(issuer string, cause error)
}

// Server hands out tokens.
type Server struct {
	Config
	caches map[string]*cache // by the name of the issuer
}

// cache is the current token of one issuer. Its lock is held during a mint, so there is one at a time.
type cache struct {
	mu      sync.Mutex
	token   Token
	renewAt time.Time // zero for never
	pause   time.Duration
	warned  bool
	// given is the last answer to each provider's process, and replaced is when a rejection last led to a mint.
	given      map[int]reply
	isRejected bool
	replaced   time.Time
}

// NewServer returns a server that is not yet listening.
func NewServer(config Config) *Server {
	s := &Server{Config: config, caches: map[string]*cache{}}
	for _, issuer := range config.Issuers {
		s.caches[issuer.Name()] = &cache{given: map[int]reply{}}
	}
	return s
}

// Token answers a request. The provider is to ask again at renewAt, or never if that is zero.
func (s *Server) Token(ctx context.Context, request login.Request) (secret string, renewAt time.Time, err error) {
	issuer := s.Issuers[request.Login]
	if issuer == nil {
		return "", time.Time{}, fmt.Errorf("no token is kept for %q", request.Login)
	}
	c := s.caches[issuer.Name()]
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.token.Secret == "" {
		if c.token = issuer.Own(request); !c.token.AliveUntil.IsZero() {
			c.renewAt = c.token.AliveUntil.Add(-margin).Truncate(time.Second)
		}
	}
	switch now, last := s.Now(), c.given[request.Process]; {
	case !c.renewAt.IsZero() && !now.Before(c.renewAt):
		if s.renew(ctx, c, issuer, request); c.isRejected {
			c.isRejected, c.replaced = false, s.Now()
		}
	// A cluster that does not know the role rejects each request, and no mint mends that.
	case last.Token == c.token.Secret && now.Before(last.RenewAt) && now.Sub(c.replaced) > longestPause:
		c.isRejected, c.renewAt = true, now.Truncate(time.Second)
	}
	c.given[request.Process] = reply{Token: c.token.Secret, RenewAt: c.renewAt}
	return c.token.Secret, c.renewAt, nil
}

// renew mints a token. If that fails, the last one stays in use, since it may have some life left.
func (s *Server) renew(ctx context.Context, c *cache, issuer Issuer, request login.Request) {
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
