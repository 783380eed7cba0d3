package engine

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"

	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/internal/encryption"
	"github.com/tfreplan/tfreplan/internal/wire"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Resolve returns a path that is given relative to the root module, as -chdir has it.
// The result must not be cleaned: behind a symbolic link, ".." leads elsewhere than it seems to.
func (c Config) Resolve(path string) string {
	if filepath.IsAbs(path) || c.Dir == "." {
		return path
	}
	return strings.TrimSuffix(c.Dir, string(filepath.Separator)) + string(filepath.Separator) + path
}

// Open reads a plan. It starts a program only for one that cannot be read otherwise.
func (e *Engine) Open(ctx context.Context, path string) (plan *planfile.Plan, err error) {
	stored, err := readPlanFile(path)
	if err == nil {
		plan, err = e.decode(ctx, &planfile.Plan{Tool: planfile.OpenTofu}, stored)
	}
	if errors.Is(err, planfile.ErrOpaque) {
		plan, err = e.openOpaque(ctx, stored, err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", path, err)
	}
	plan.Named, plan.SHA256 = e.Named, fmt.Sprintf("%x", sha256.Sum256(stored))
	return plan, nil
}

// decode reads a plan, and first decrypts it if need be. See decrypt for made.
func (e *Engine) decode(ctx context.Context, made *planfile.Plan, stored []byte) (*planfile.Plan, error) {
	plan, err := planfile.Parse(stored)
	if errors.Is(err, planfile.ErrEncrypted) {
		return e.decrypt(ctx, made, stored)
	}
	return plan, err
}

func readPlanFile(path string) ([]byte, error) {
	const passInstead = "Pass the file that `terraform plan -out=FILE` wrote, relative to --dir"
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("there is no such file. " + passInstead)
	} else if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil || info.IsDir():
		return nil, cmp.Or(err, errors.New("it is a directory, not a saved plan. "+passInstead))
	case info.Size() > planfile.MaxSize:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", planfile.MaxSize>>20)
	}
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	_, err = data.ReadFrom(io.LimitReader(file, planfile.MaxSize+1)) // a pipe has no size
	return data.Bytes(), err
}

// adopt reads the plan that a re-plan wrote.
func (e *Engine) adopt(ctx context.Context, request *planfile.Plan, path string) (*planfile.Plan, *wire.Fresh, error) {
	data, err := readPlanFile(path)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the new plan: %w", err)
	}
	// Terraform does not notice when the end of a plan file cannot be written.
	if _, err := wire.OpenArchive(data); errors.Is(err, wire.ErrNoArchive) && !json.Valid(data) {
		return nil, nil, fmt.Errorf("the new plan was written only in part, as happens when there is no space left in the temporary directory (%s)", os.TempDir())
	}
	plan, err := e.decode(ctx, request, data)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot verify the new plan: %w", err)
	}
	plan.Named = e.Named
	parts, err := wire.OpenFresh(plan.File)
	return plan, parts, err
}

// writeScratch writes a new file in the private directory. No name ends in .tfplan,
// which Atlantis would take for a pending plan.
func (e *Engine) writeScratch(pattern string, data []byte) (path string, err error) {
	defer func() {
		if err != nil {
			path, err = "", fmt.Errorf("cannot write a temporary file (set TMPDIR to a writable directory with room): %w", err)
		}
	}()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return "", os.ErrClosed
	}
	if e.scratch == "" {
		parent, _ := filepath.Abs(os.TempDir()) // it fails only without a working directory
		if e.scratch, err = os.MkdirTemp(parent, "tfreplan-"); err != nil {
			return "", err
		}
		e.sweeper = startSweeper(e.Self, e.scratch)
	}
	return writeNew(e.scratch, pattern, data)
}

func writeNew(dir, pattern string, data []byte) (path string, err error) {
	file, err := os.CreateTemp(dir, pattern)
	if err != nil {
		return "", err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(file.Name()) // half a file is of no use
	}
	return file.Name(), err
}

// Close waits for the commands that still run, and removes the private directory, with the plans and variables in it.
func (e *Engine) Close() error {
	e.running.Lock()
	defer e.running.Unlock()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	defer endSweeper(e.sweeper)
	if err := os.RemoveAll(e.scratch); err != nil {
		return fmt.Errorf("cannot remove temporary files, which hold secrets: %w", err)
	}
	return nil
}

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
