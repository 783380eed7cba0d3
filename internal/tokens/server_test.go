package tokens_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tfreplan/tfreplan/internal/login"
	"github.com/tfreplan/tfreplan/internal/tokens"
)

var noon = time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC)

// issuer is a fake issuer with a fake clock. Its first token was issued at noon.
type issuer struct {
	name string
	life time.Duration
	// beforeMint may take time, or fail.
	beforeMint func(context.Context) error

	mu       sync.Mutex
	elapsed  time.Duration
	mints    int
	warnings []string
}

func (i *issuer) now() time.Time {
	i.mu.Lock()
	defer i.mu.Unlock()
	return noon.Add(i.elapsed)
}

func (i *issuer) Name() string { return i.name }

func (i *issuer) Own(request login.Request) tokens.Token {
	if request.Token == "static" {
		return tokens.Token{Secret: request.Token}
	}
	return tokens.Token{Secret: request.Token, AliveUntil: noon.Add(15 * time.Minute)}
}

func (i *issuer) Mint(ctx context.Context, _ login.Request) (tokens.Token, error) {
	i.mints++
	if i.beforeMint != nil {
		if err := i.beforeMint(ctx); err != nil {
			return tokens.Token{}, err
		}
	}
	return tokens.Token{Secret: fmt.Sprint(i.name, i.mints), AliveUntil: i.now().Add(i.life)}, nil
}

// serve returns a server on which helm and kubernetes share an issuer, and east has another.
func serve(i *issuer) *tokens.Server {
	i.name = "minted"
	return tokens.NewServer(tokens.Config{
		Issuers: map[string]tokens.Issuer{"helm": i, "kubernetes": i, "east": &issuer{name: "east", life: time.Hour}}, Now: i.now,
		Warn: func(_ string, cause error) { i.warnings = append(i.warnings, cause.Error()) },
	})
}

// ask returns the token that a login gets some time after noon, and when it is to ask again.
func ask(s *tokens.Server, i *issuer, name string, at time.Duration) string {
	i.elapsed = at
	secret, renewAt, err := s.Token(context.Background(), login.Request{Login: name, Token: "own-" + name, Process: len(name)})
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(secret, " ", renewAt.Sub(noon))
}

func TestWhichTokenIsServed(t *testing.T) {
	type question struct {
		login string
		at    time.Duration
		want  string
	}
	failing := func(context.Context) error { return errors.New("no role") }
	for name, c := range map[string]struct {
		issuer          *issuer
		questions       []question
		mints, warnings int
	}{
		"an apply that ends in time mints nothing": {&issuer{life: 15 * time.Minute}, []question{
			{"helm", 0, "own-helm 13m0s"}, {"kubernetes", 13*time.Minute - time.Second, "own-helm 13m0s"},
		}, 0, 0},
		"a provider that asks early was rejected": {&issuer{life: 15 * time.Minute}, []question{
			{"helm", 0, "own-helm 13m0s"}, {"kubernetes", 0, "own-helm 13m0s"}, {"helm", 5 * time.Minute, "own-helm 5m0s"},
			{"helm", 5 * time.Minute, "minted1 18m0s"}, {"kubernetes", 7 * time.Minute, "minted1 18m0s"},
		}, 1, 0},
		"a rejection that no request follows mints nothing": {&issuer{life: 15 * time.Minute}, []question{{"helm", 0, "own-helm 13m0s"}, {"helm", 0, "own-helm 0s"}}, 0, 0},
		"rejections lead to one mint a minute": {&issuer{life: 15 * time.Minute}, []question{
			{"helm", 0, "own-helm 13m0s"}, {"helm", 0, "own-helm 0s"}, {"helm", 0, "minted1 13m0s"}, {"helm", time.Minute, "minted1 13m0s"},
			{"helm", 2 * time.Minute, "minted1 2m0s"}, {"helm", 2 * time.Minute, "minted2 15m0s"},
		}, 2, 0},
		"one mint serves all who share the source, and nobody else": {&issuer{life: 15 * time.Minute}, []question{
			{"helm", 13 * time.Minute, "minted1 26m0s"}, {"kubernetes", 14 * time.Minute, "minted1 26m0s"}, {"east", time.Minute, "own-east 13m0s"},
			{"west", 0, `no token is kept for "west"`}, {"helm", 26 * time.Minute, "minted2 39m0s"},
		}, 2, 0},
		"a short life is used for half of it": {&issuer{life: 20 * time.Second}, []question{{"helm", 20 * time.Minute, "minted1 20m10s"}}, 1, 0},
		"a failure warns once and backs off": {&issuer{beforeMint: failing}, []question{
			{"helm", 13 * time.Minute, "own-helm 13m5s"}, {"kubernetes", 13*time.Minute + time.Second, "own-helm 13m5s"},
			{"helm", 14 * time.Minute, "own-helm 14m10s"}, {"helm", 15 * time.Minute, "own-helm 15m20s"},
			{"helm", 16 * time.Minute, "own-helm 16m40s"}, {"helm", 17 * time.Minute, "own-helm 18m0s"},
		}, 5, 1},
		"a dead token is a failure": {&issuer{}, []question{{"helm", 13 * time.Minute, "own-helm 13m5s"}}, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(c.issuer)
			for _, q := range c.questions {
				if got := ask(s, c.issuer, q.login, q.at); got != q.want {
					t.Errorf("%s at %s: got %q, want %q", q.login, q.at, got, q.want)
				}
			}
			if c.issuer.mints != c.mints || len(c.issuer.warnings) != c.warnings {
				t.Errorf("%d mints, and warnings %q", c.issuer.mints, c.issuer.warnings)
			}
		})
	}
}

func TestAMintThatHangsIsNotRepeatedAtOnce(t *testing.T) {
	i := &issuer{}
	i.beforeMint = func(context.Context) error {
		i.elapsed += tokens.MintTimeout(func(string) string { return "" })
		return context.DeadlineExceeded
	}
	if got := ask(serve(i), i, "helm", 13*time.Minute); got != "own-helm 16m0s" {
		t.Errorf("got %s", got)
	}
}

func TestOneMintAtATime(t *testing.T) {
	i := &issuer{life: time.Hour, elapsed: 20 * time.Minute}
	s := serve(i)
	var providers sync.WaitGroup
	for process := range 20 {
		providers.Go(func() {
			if secret, _, _ := s.Token(context.Background(), login.Request{Login: "helm", Token: "own", Process: process}); secret != "minted1" {
				t.Errorf("got %s", secret)
			}
		})
	}
	providers.Wait()
}

func TestThePluginAsksThroughTheSocket(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 30))
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	socket, minting := filepath.Join(dir, "tokens"), make(chan struct{})
	i := &issuer{beforeMint: func(ctx context.Context) error {
		close(minting)
		<-ctx.Done()
		return ctx.Err()
	}}
	stop, err := serve(i).Listen(socket)
	if err != nil {
		t.Fatal(err)
	}
	plugin := func(request string) string {
		var out bytes.Buffer
		if err := tokens.Plugin(socket, request, &out); err != nil {
			return err.Error()
		}
		return out.String()
	}
	for request, want := range map[string]string{
		`{"login": "helm", "token": "own"}`:    `{"apiVersion":"client.authentication.k8s.io/v1beta1","kind":"ExecCredential","status":{"token":"own","expirationTimestamp":"2025-01-01T12:13:00Z"}}`,
		`{"login": "east", "token": "static"}`: `"status":{"token":"static"}`,
		`{"login": "west", "token": "own"}`:    "has no token to give",
		``:                                     "is for providers to run",
	} {
		if got := plugin(request); !strings.Contains(got, want) {
			t.Errorf("%s: got %s", request, got)
		}
	}

	// Stopping ends a mint that hangs, without a warning, and leaves the provider with its own token.
	i.mu.Lock()
	i.elapsed = time.Hour
	i.mu.Unlock()
	answer := make(chan string)
	go func() { answer <- plugin(`{"login": "helm", "token": "own"}`) }()
	<-minting
	stop()
	if got := <-answer; !strings.Contains(got, `"token":"own"`) || len(i.warnings) > 0 {
		t.Errorf("got %s, and warnings %q", got, i.warnings)
	}
	if _, err := os.Stat(socket); err == nil {
		t.Error("the socket is left")
	}
}
