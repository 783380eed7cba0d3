package renew

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tfreplan/tfreplan/pkg/internal/credential"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
)

// This file finds the token of a provider that gets it from somewhere that no renewal reaches:
// a resource, a variable, a file, the environment or a kubeconfig.

// tokenTexts returns the texts that may hold a login's token, but for the credentials that the plan
// has frozen or will read. seen is false if there is such a text that cannot be looked at.
func (p *Plan) tokenTexts(login *Login) (texts []string, seen bool) {
	token := p.setting(login, "token", nil)
	switch text, known := token.(string); {
	case isUnset(token) && !isUnset(p.setting(login, "exec", nil)):
		return nil, true
	case isUnset(token):
		return []string{cmp.Or(p.opts.Getenv("KUBE_TOKEN"), p.kubeconfigToken(login))}, true
	case known && slices.ContainsFunc(p.frozen, func(c credential.Credential) bool { return c.Secret == text }):
		return nil, true
	case known:
		return []string{text}, true
	}
	for _, name := range p.origins.filesOf(login.block.module, login.expression("token")) {
		texts = append(texts, p.readFile(name))
	}
	for _, ref := range p.origins.ofExpression(login.block.module, login.expression("token")) {
		if name, isVariable := strings.CutPrefix(ref.address(), "var."); isVariable && p.original.Variables[name].Ephemeral {
			texts = append(texts, p.opts.Getenv("TF_VAR_"+name)) // empty if it comes from a file of variables
		}
	}
	return texts, !slices.Contains(texts, "")
}

// readFile returns a file's content, or what that last was if the file has gone since.
func (p *Plan) readFile(name string) string {
	if rest, inHome := strings.CutPrefix(name, "~/"); inHome {
		name = filepath.Join(p.opts.Getenv("HOME"), rest)
	}
	if content, err := p.opts.ReadFile(name); err == nil {
		p.lastRead[name] = string(content)
	}
	return p.lastRead[name]
}

type kubeconfigEntry struct {
	Name    string
	Context struct{ User string }
	User    struct{ Token string }
}

// kubeconfigToken returns the token of the user that a login selects in its kubeconfig files, or "".
func (p *Plan) kubeconfigToken(login *Login) string {
	// No plan shows the home directory, so readFile expands ~ in place of pathexpand().
	setting := func(name string) value.Value {
		return p.origins.evaluate(login.block.module, strings.ReplaceAll(cmp.Or(login.expression(name), "null"), "pathexpand(", "tostring("), nil)
	}
	names := filepath.SplitList(cmp.Or(value.Text(setting("config_path")), p.opts.Getenv("KUBE_CONFIG_PATH"), p.opts.Getenv("KUBE_CONFIG_PATHS")))
	listed, _ := setting("config_paths").(value.List)
	for _, name := range listed {
		names = append(names, value.Text(name))
	}
	// As in kubectl, the first file that sets something wins.
	context := cmp.Or(value.Text(setting("config_context")), p.opts.Getenv("KUBE_CTX"))
	var contexts, users []kubeconfigEntry
	for _, name := range names {
		var file struct {
			Current         string `yaml:"current-context"`
			Contexts, Users []kubeconfigEntry
		}
		if yaml.Unmarshal([]byte(p.readFile(name)), &file) == nil {
			context, contexts, users = cmp.Or(context, file.Current), append(contexts, file.Contexts...), append(users, file.Users...)
		}
	}
	user := cmp.Or(value.Text(setting("config_context_auth_info")), p.opts.Getenv("KUBE_CTX_AUTH_INFO"), named(contexts, context).Context.User)
	return named(users, user).User.Token
}

func named(entries []kubeconfigEntry, name string) kubeconfigEntry {
	if i := slices.IndexFunc(entries, func(e kubeconfigEntry) bool { return e.Name == name }); i >= 0 {
		return entries[i]
	}
	return kubeconfigEntry{}
}
