package credential

import (
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// AliveUntil returns the time up to which the credential is sure not to have expired. It
// is zero for one that shows no end.
func (c Credential) AliveUntil() time.Time {
	if !c.Doubtful.IsZero() && (c.Expires.IsZero() || c.Doubtful.Before(c.Expires)) {
		return c.Doubtful
	}
	return c.Expires
}

// Margin is the least life that a credential needs for an apply to start on it.
const Margin = 5 * time.Minute

// IsEnding reports whether the credential has less than Margin left, or may be dead already.
func (c Credential) IsEnding(now time.Time) bool {
	return !c.Expires.IsZero() && c.Expires.Sub(now) < Margin || !c.Doubtful.IsZero() && now.After(c.Doubtful)
}

// InResult returns the credentials in what a data source or ephemeral resource of some type
// returned at a given time.
func InResult(address, resourceType string, result value.Value, read time.Time) []Credential {
	return inDataSource(planfile.Object{Address: address, Type: resourceType, Attributes: result}, read)
}

// IsStore reports whether a type returns only what someone stored, so that reading it
// again is no way to a new credential.
func IsStore(resourceType string) bool {
	return secretStore.MatchString(resourceType)
}

// tokenSource is a type that exists to return one token.
type tokenSource struct {
	// alone is set if nothing else in the result can differ from one read to the next.
	alone bool
	// ephemeral is set if the provider has an ephemeral resource of the same type, with the same arguments.
	ephemeral bool
}

var tokenSources = map[string]tokenSource{
	"aws_eks_cluster_auth":                {alone: true, ephemeral: true},
	"google_client_config":                {ephemeral: true},
	"google_service_account_access_token": {ephemeral: true},
}

// ReturnsOnlyCredential reports whether reading a data source again changes nothing but its credential.
func ReturnsOnlyCredential(resourceType string) bool { return tokenSources[resourceType].alone }

// HasDataSource reports whether an ephemeral resource's token can also be had from the data source of its type.
func HasDataSource(ephemeralType string) bool { return tokenSources[ephemeralType].ephemeral }

// LeastEnd returns how long the token lasts, at the least, that a type returns for some arguments
// at a given time. It is zero if the type does not tell.
func LeastEnd(resourceType string, arguments value.Value, read time.Time) time.Time {
	source := issuers[resourceType]
	switch {
	case source.leastLife > 0:
		return read.Add(source.leastLife)
	case source.expiry != nil:
		return source.expiry(arguments, read)
	case source.life > 0:
		return read.Add(source.life)
	default:
		return time.Time{}
	}
}

// EndInText returns when the first of the tokens in a text ends, as far as they show it. It is zero if none does.
func EndInText(text string) (end time.Time) {
	for _, c := range inText(text, time.Time{}) {
		if until := c.AliveUntil(); !until.IsZero() && (end.IsZero() || until.Before(end)) {
			end = until
		}
	}
	return end
}

// HidesItsEnd reports whether a text is a token that expires and does not say when, as Google's do.
func HidesItsEnd(text string) bool { return strings.HasPrefix(text, "ya29.") }
