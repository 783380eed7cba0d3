package credential

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// BackendSetting is a string in a backend's configuration that the backend logs in with.
type BackendSetting struct {
	Path planfile.Path
	Text string
	// Secret is false for a user's name or the path of a token's file.
	Secret bool
}

var (
	// backendSecrets are the secrets of backends that IsSetting does not know.
	backendSecrets = regexp.MustCompile(`^(http_auth|authorization|secret_id|sse_customer_key|encryption_key)$`)
	// tokenFiles name a file that the backend reads its token from. A CI host may make a new one for each job.
	tokenFiles = regexp.MustCompile(`_token_file(_path)?$`)
)

// InBackend returns the settings that a backend logs in with, at any depth and in a fixed order.
// S3's assume_role_with_web_identity.web_identity_token is one, and so is an Authorization header.
func InBackend(config map[string]planfile.Value) (found []BackendSetting) {
	value.Leaves(config, func(path value.Path, leaf value.Value) {
		text := value.Text(leaf)
		if text == "" {
			return
		}
		// Headers and environment variables are spelled as in PRIVATE-TOKEN and AWS_SESSION_TOKEN.
		name := strings.ToLower(strings.ReplaceAll(path[len(path)-1], "-", "_"))
		secret := IsSetting(name) || backendSecrets.MatchString(name) || strings.HasSuffix(name, "_access_key")
		switch {
		case name == "session_name" && len(path) > 1: // a role can be assumed again under an old name
		case name == "username" || name == "session_name" || tokenFiles.MatchString(name):
			found = append(found, BackendSetting{Path: slices.Clone(path), Text: text})
		case secret:
			found = append(found, BackendSetting{Path: slices.Clone(path), Text: text, Secret: true})
		}
	})
	slices.SortFunc(found, func(a, b BackendSetting) int { return slices.Compare(a.Path, b.Path) })
	return found
}

// Find returns the credentials in a plan's data sources and variables, in a fixed order.
func Find(plan *planfile.Plan) (found []Credential) {
	for _, object := range plan.State.Objects {
		if object.Data {
			found = append(found, InResult(object.Address, object.Attributes, plan.Created, plan.Named)...)
		}
	}
	for name, variable := range plan.Variables {
		inVariable := InResult("var."+name, variable.Value, plan.Created, planfile.Named{})
		// GitLab's job token does not always have a prefix to be known by.
		if text := value.Text(variable.Value); len(inVariable) == 0 && text != "" && strings.EqualFold(name, "ci_job_token") {
			inVariable = []Credential{{Kind: JobToken, Address: "var." + name, Secret: text, Expires: plan.Created}}
		}
		found = append(found, inVariable...)
	}
	slices.SortStableFunc(found, func(a, b Credential) int {
		return cmp.Or(strings.Compare(a.Address, b.Address), slices.Compare(a.Path, b.Path))
	})
	return found
}
