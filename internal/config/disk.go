package config

import (
	"io/fs"
	"strings"

	"github.com/tfreplan/tfreplan/internal/value"
)

// Sources returns the configuration files in a directory, by name. OpenTofu prefers main.tofu to main.tf,
// and Terraform does not read it. A file that cannot be read is empty, since both report that themselves.
func Sources(dir fs.FS, isOpenTofu bool) map[string][]byte {
	sources := map[string][]byte{}
	for _, extension := range []string{".tf", ".tf.json", ".tofu", ".tofu.json"} {
		names, _ := fs.Glob(dir, "[^.]*"+extension) // the pattern is valid
		for _, name := range names {
			if isOpenTofu || !strings.HasPrefix(extension, ".tofu") {
				delete(sources, strings.TrimSuffix(name, extension)+strings.Replace(extension, ".tofu", ".tf", 1))
				sources[name], _ = fs.ReadFile(dir, name)
			}
		}
	}
	return sources
}

// LockFile has the providers' versions. A plan holds a copy of it under the same name.
const LockFile = ".terraform.lock.hcl"

// LockedVersions returns the version that a LockFile selects for each source address.
func LockedVersions(text []byte) (map[string]string, error) {
	blocks, err := Blocks(map[string][]byte{LockFile: text})
	versions := map[string]string{}
	for name, block := range blocks {
		if source, isProvider := strings.CutPrefix(name, "provider."); isProvider {
			versions[strings.TrimSuffix(source, ".")] = value.Text(block, "version")
		}
	}
	return versions, err
}
