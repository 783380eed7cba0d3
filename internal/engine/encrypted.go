package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"

	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/internal/encryption"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// encryptionSettings returns the directory's, with a key of the run's own. See package encryption.
func (e *Engine) encryptionSettings(own encryption.Key) encryption.Settings {
	return encryption.Load(config.Sources(os.DirFS(e.Dir), true), os.Getenv("TF_ENCRYPTION"), e.Self, own)
}

// decrypt opens an encrypted plan. made has the program and the variables for it, as far as they are known.
// The error is planfile.ErrEncrypted if OpenTofu gave no key, as before 1.10.
func (e *Engine) decrypt(ctx context.Context, made *planfile.Plan, stored []byte) (*planfile.Plan, error) {
	e.encrypted = true
	own := encryption.NewKey()
	dir, err := e.NewDir()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if telling := e.encryptionSettings(own).Telling(dir); telling != nil {
		_, _ = e.show(ctx, made, stored, telling...) // it fails once the key is told. If it fails before that, so will the caller's own
	}
	keys := own.Told(dir)
	if len(keys) == 0 {
		return nil, planfile.ErrEncrypted
	}
	plain, lock, err := encryption.Open(stored, keys...)
	if err != nil {
		return nil, err
	}
	plan, err := planfile.Parse(plain)
	if err == nil && e.lock == nil {
		e.lock = lock
	}
	return plan, err
}

// writeVariableFile writes a private file of variables. Those of an encrypted plan, such as its passphrase, stay in memory where the system allows.
func (e *Engine) writeVariableFile(content string) (string, error) {
	if e.encrypted {
		return e.writeInMemory("*.tfvars", []byte(content))
	}
	return e.writeScratch("*.tfvars", []byte(content))
}

// Replace puts other content into the file that a plan was opened from, whole or not at all, and encrypted as that was.
func (e *Engine) Replace(path string, content []byte) error {
	file, err := e.lock.Close(content)
	path, linkErr := filepath.EvalSymlinks(path)
	if err = cmp.Or(err, linkErr); err != nil {
		return err
	} else if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return cmp.Or(err, errors.New("it is not a regular file"))
	}
	return atomic.WriteFile(path, bytes.NewReader(file))
}
