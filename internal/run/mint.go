package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/tokens"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/renew"
	"github.com/tfreplan/tfreplan/pkg/report"
	"github.com/tfreplan/tfreplan/pkg/secret"
)

// mint reads a source again through a minting plan that is made from another plan. It may be
// called while an apply runs, and by several goroutines at once.
func (r *run) mint(ctx context.Context, from roundPlan, source *renew.Source, arguments map[string]planfile.Value) (*renew.Minted, error) {
	ctx, cancel := context.WithTimeout(ctx, tokens.MintTimeout)
	defer cancel()
	discard := func(string) {}
	log := applylog.New(applylog.Printer{Print: discard, Notice: discard, Scrub: func(string) string { return "" }})
	started := r.Clock.Now()
	state, err := r.Engine.Mint(ctx, from.Plan, func(dir string) ([]byte, string, error) { return source.MintingPlan(from.file, arguments, dir) }, log)
	log.Close(err)
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("reading it took more than %.0f seconds", tokens.MintTimeout.Seconds())
	case err != nil:
		return nil, &mintError{r.causeOfFailedMint(log, arguments), log}
	}
	minted, err := source.Read(state, started)
	if err != nil {
		return nil, err
	}
	for _, credential := range minted.Secrets() {
		r.Scrubber.LearnCredential(credential)
	}
	return minted, nil
}

// mintError is a mint that Terraform ended with an error.
type mintError struct {
	error
	log *applylog.Log
}

const maxCause = 400

func (r *run) causeOfFailedMint(log *applylog.Log, arguments map[string]planfile.Value) error {
	// Terraform's own words would tell the user to push a state that only the mint has any use for.
	if slices.ContainsFunc(log.Errors, func(d applylog.Diagnostic) bool { return strings.Contains(d.Summary+d.Detail, "errored.tfstate") }) {
		return errors.New("its result could not be written to the temporary directory")
	}
	first := log.Errors[0]
	// An argument may be a password that the running apply has just made, which no plan holds.
	var ofArguments secret.Scrubber
	ofArguments.Learn(&planfile.Plan{Variables: map[string]planfile.Variable{"arguments": {Value: arguments, Sensitive: true}}})
	cause := ofArguments.MaskAll(r.Scrubber.MaskAll(strings.TrimSuffix(first.Summary+": "+first.Detail, ": ")))
	if cause = strings.Join(strings.Fields(cause), " "); len(cause) > maxCause {
		cause = strings.ToValidUTF8(cause[:maxCause], "") + "..."
	}
	return errors.New(cause)
}

func (r *run) noteRenewal(source *renew.Source, aliveUntil time.Time) {
	r.renewalsLock.Lock()
	defer r.renewalsLock.Unlock()
	r.report.Renewals = append(r.report.Renewals, report.Renewal{Source: source.Address, Time: r.Clock.Now().UTC().Truncate(time.Second), Expires: aliveUntil.UTC()})
	r.Out.Announce("minted a new credential from " + source.Address)
}

// announceUncovered says which providers have a token that will expire, and that is not kept alive.
// inspect may have said otherwise, since the environment of this step counts too.
func (r *run) announceUncovered(plan roundPlan) {
	for _, provider := range r.clusterProviders() {
		for _, login := range plan.edits.Logins() {
			if login.Address != provider.Address || login.KeptAlive || !login.Pending {
				continue
			}
			// Lifetime also notes the files that the provider logs in with, before the apply can delete them.
			life := plan.edits.Lifetime(provider, nil)
			if expires := life.Unknown || !life.AliveUntil.IsZero(); expires && r.renewal != renewalOff && r.stage == notStarted {
				r.Out.Announce("the token of provider " + login.Provider + " will not be kept alive, because " + login.Reason)
			}
		}
	}
}

// serveTokens answers the plugins of a plan's providers until stop is called.
func (r *run) serveTokens(plan roundPlan) (server *tokens.Server, stop func()) {
	config := tokens.Config{Issuers: map[string]tokens.Issuer{}, Now: r.Clock.Now}
	config.Warn = func(issuer string, cause error) {
		r.renewalsLock.Lock()
		defer r.renewalsLock.Unlock()
		r.warn("the token in "+issuer+" could not be renewed, so the last one stays in use", cause)
	}
	for _, login := range plan.logins {
		config.Issuers[login.Provider] = issuer{run: r, plan: plan, login: login, applyStarted: r.Clock.Now()}
	}
	server = tokens.NewServer(config)
	if len(plan.logins) == 0 {
		return server, func() {}
	}
	stop, err := server.Listen(plan.socket)
	if err != nil { // the plugin then passes on the apply's own token
		r.warn("no token will be kept alive during the apply", err)
		return server, func() {}
	}
	return server, stop
}

// issuer gets the tokens for one login of a round's plan.
type issuer struct {
	*run
	plan         roundPlan
	login        *renew.Login
	applyStarted time.Time
}

func (i issuer) Name() string { return i.login.Key() }

func (i issuer) Own(request renew.Request) tokens.Token {
	i.Scrubber.LearnCredential(request.Token) // one that was read during the apply is in no plan
	return tokens.Token{Secret: request.Token, AliveUntil: i.login.AliveUntil(request, i.applyStarted)}
}

func (i issuer) Mint(ctx context.Context, request renew.Request) (token tokens.Token, err error) {
	var arguments map[string]planfile.Value // nil stands for those in the plan
	if len(request.Arguments) > 0 {
		arguments = i.login.Arguments(request)
	}
	minted, err := i.mint(ctx, i.plan, i.login.Issuer, arguments)
	if err != nil {
		return token, err
	}
	if token.Secret, token.AliveUntil, err = i.login.Token(request, minted); err == nil && token.AliveUntil.After(i.Clock.Now()) {
		i.noteRenewal(i.login.Issuer, token.AliveUntil)
	}
	return token, err
}
