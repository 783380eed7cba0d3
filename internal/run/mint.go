package run

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/edit"
	"github.com/tfreplan/tfreplan/internal/gate"
	"github.com/tfreplan/tfreplan/internal/login"
	"github.com/tfreplan/tfreplan/internal/tokens"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/secret"
)

// mint reads a source again through a minting plan that is made from a copy of the approved one. It
// may be called while an apply runs, and by several goroutines at once.
func mint(ctx context.Context, j *job, from []byte, source *login.Source, arguments map[string]planfile.Value) ([]credential.Credential, error) {
	limit := tokens.MintTimeout(j.Getenv)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	log, started := quietLog(), j.Clock.Now()
	state, err := j.Engine.Mint(ctx, j.approved, func(dir string) ([]byte, string, error) {
		return edit.MintingPlan(j.approved, from, source, arguments, dir)
	}, log)
	log.Close(err)
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("reading it took more than %.0f seconds", limit.Seconds())
	case err != nil:
		return nil, &mintError{causeOfFailedMint(log, j.Scrubber, arguments), log}
	}
	minted, err := edit.ReadMinted(source, state, started)
	for _, c := range minted {
		j.Scrubber.LearnCredential(c.Secret)
	}
	return minted, err
}

// mintError is a mint that Terraform ended with an error.
type mintError struct {
	error
	log *applylog.Log
}

const maxCause = 400

func causeOfFailedMint(log *applylog.Log, scrubber *secret.Scrubber, arguments map[string]planfile.Value) error {
	// Terraform's own words would tell the user to push a state that only the mint has any use for.
	if log.Unsaved != nil {
		return errors.New("its result could not be written to the temporary directory")
	}
	first := log.Errors[0]
	// An argument may be a password that the running apply has just made, which no plan holds.
	var ofArguments secret.Scrubber
	ofArguments.Learn(&planfile.Plan{Variables: map[string]planfile.Variable{"arguments": {Value: arguments, Sensitive: true}}})
	cause := ofArguments.MaskAll(scrubber.MaskAll(strings.TrimSuffix(first.Summary+": "+first.Detail, ": ")))
	return errors.New(value.Shorten(strings.Join(strings.Fields(cause), " "), maxCause))
}

// lendKubeconfigs puts in the place of each kubeconfig that the plan will write its approved content, with new tokens, until
// takeBack is called. A fresh plan logs in with the file on disk, which has the token of an earlier apply, or is missing.
func lendKubeconfigs(ctx context.Context, j *job, left rest) (takeBack func()) {
	lent := map[string]string{} // by path
	for _, l := range left.survey.Logins() {
		if l.Kubeconfig == nil {
			continue
		}
		path, approved := value.Text(l.Kubeconfig.After, "filename"), value.Text(l.Kubeconfig.After, "content")
		for _, old := range left.survey.IssuedTo(left.survey.SourcesOfStep(*l.Kubeconfig)...) {
			content := cmp.Or(lent[j.Checkout.Resolve(path)], approved)
			if source := left.survey.Source(old.Address); source.Obstacle != nil || path == "" || !strings.Contains(content, old.Secret) {
				continue
			} else if minted, err := mint(ctx, j, left.File, source, nil); err != nil {
				j.warn("the new plan gets no new token in the file of "+l.Kubeconfig.Address, err)
			} else {
				lent[j.Checkout.Resolve(path)] = credential.Exchanger(credential.Rotations(left.survey.Frozen, minted))(content)
			}
		}
	}
	var undo []func() error
	for path, content := range lent {
		restore, err := lend(path, content)
		if undo = append(undo, restore); err != nil {
			j.warn("the new plan gets no new token in "+path, err)
		}
	}
	return func() {
		for _, restore := range undo {
			if err := restore(); err != nil {
				j.warn("a kubeconfig could not be put back as it was", err)
			}
		}
	}
}

// lend writes a new file, which only this user can read. What was there waits beside it, under another name.
func lend(path, content string) (restore func() error, err error) {
	aside := path + ".tfreplan-" + rand.Text()
	restore = func() error { return os.Rename(aside, path) }
	if err = os.Rename(path, aside); errors.Is(err, os.ErrNotExist) {
		restore, err = func() error { return os.Remove(path) }, os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if err != nil {
		return func() error { return nil }, err
	}
	return restore, os.WriteFile(path, []byte(content), 0o600)
}

// serveTokens answers the plugins of a round's providers until stop is called.
func serveTokens(j *job, plan proposal, pass gate.Pass) (stop func()) {
	if len(plan.Logins) == 0 {
		return func() {}
	}
	config := tokens.Config{Issuers: map[string]tokens.Issuer{}, Now: j.Clock.Now}
	config.Warn = func(issuer string, cause error) {
		j.journal.mu.Lock()
		defer j.journal.mu.Unlock()
		j.warn("the token in "+issuer+" could not be renewed, so the last one stays in use", cause)
	}
	for _, served := range plan.Logins {
		config.Issuers[served.Provider] = issuer{job: j, login: served, from: pass.File(), known: plan.known, applyStarted: j.Clock.Now()}
	}
	stop, err := tokens.NewServer(config).Listen(plan.socket)
	if err != nil { // the plugin then passes on the apply's own token
		j.warn("no token will be kept alive during the apply", err)
		return func() {}
	}
	return stop
}

// issuer gets the tokens for one login of a round's plan.
type issuer struct {
	*job
	login        *login.Login
	from         []byte
	known        []credential.Credential
	applyStarted time.Time
}

func (i issuer) Name() string { return i.login.Key() }

func (i issuer) Own(request login.Request) tokens.Token {
	i.Scrubber.LearnCredential(request.Token) // one that was read during the apply is in no plan
	own, _ := i.login.Recognise(request, i.known, i.applyStarted)
	return tokens.Token{Secret: request.Token, AliveUntil: own.AliveUntil()}
}

func (i issuer) Mint(ctx context.Context, request login.Request) (tokens.Token, error) {
	var arguments map[string]planfile.Value // nil stands for those in the plan
	if i.login.Issuer.Arguments == nil {
		arguments = i.login.Arguments(request)
	}
	own, recognised := i.login.Recognise(request, i.known, i.applyStarted)
	if !recognised {
		return tokens.Token{}, errors.New("it is no credential that tfreplan recognises")
	}
	minted, err := mint(ctx, i.job, i.from, i.login.Issuer, arguments)
	at := slices.IndexFunc(minted, func(c credential.Credential) bool { return c.Succeeds(own) })
	if at < 0 {
		return tokens.Token{}, cmp.Or(err, edit.ErrOtherCredential)
	}
	token := tokens.Token{Secret: minted[at].Secret, AliveUntil: minted[at].AliveUntil()}
	if token.AliveUntil.After(i.Clock.Now()) {
		i.noteRenewal(i.login.Issuer, token.AliveUntil)
	}
	return token, nil
}
