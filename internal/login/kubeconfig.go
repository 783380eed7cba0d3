package login

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// writerOf returns the pending step that writes the file which a setting such as config_path names, or nil.
func (p *Survey) writerOf(setting eval.Setting) *planfile.Change {
	for i, step := range p.Pending() {
		if (step.Type == "local_file" || step.Type == "local_sensitive_file") && step.After != nil {
			refers := slices.ContainsFunc(p.search.In(setting.Term), func(ref *eval.Source) bool { return ref.Reaches(step.Address, nil) })
			if refers || value.Equal(setting.Term.Value(), value.At(step.After, "filename")) {
				return &p.pending[i]
			}
		}
	}
	return nil
}

// inKubeconfig returns what a login's generated kubeconfig says, as the settings of a provider. It returns nil
// unless that is all that the file says of clusters and users.
func (l *Login) inKubeconfig() value.Object {
	var file struct {
		Clusters, Users []struct{ Cluster, User map[string]string }
	}
	if yaml.Unmarshal([]byte(value.Text(l.Kubeconfig.After, "content")), &file) != nil || len(file.Clusters) != 1 || len(file.Users) != 1 {
		return nil
	}
	cluster, user := file.Clusters[0].Cluster, file.Users[0].User
	if len(cluster) != 2 || cluster["server"] == "" || cluster["certificate-authority-data"] == "" || len(user) != 1 {
		return nil
	}
	return value.Object{"config_path": nil, "host": cluster["server"], "cluster_ca_certificate": cluster["certificate-authority-data"], "token": user["token"]}
}
