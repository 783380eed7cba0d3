package engine

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfreplan/tfreplan/internal/files"
)

// Some data sources write a file when they are read, and so a re-plan can overwrite a file that the approved
// plan is going to upload. We copy the plan's files before a re-plan, and put them back right afterwards.

// output is one of those files, as it was at one time.
type output struct {
	Path string
	// Approved is the hash that the approved plan has for it, if it has one.
	Approved string
	// Copy is a private copy of the content, and Hash its hash. Both are empty if there was no file.
	Copy, Hash string
}

// Preserve copies some files, and returns the function that puts them back. See Replan for kept.
func (e *Engine) Preserve(kept map[string]string) (func() error, error) {
	copies, err := e.copyOutputs(kept)
	return func() error { return putBack(copies) }, err
}

// copyOutputs returns files as they are now.
func (e *Engine) copyOutputs(kept map[string]string) (copies []output, err error) {
	for path, approved := range kept {
		o := output{Path: path, Approved: approved}
		if o.Hash, err = files.Hash(o.Path); err == nil && o.Hash != "" {
			if o.Copy, err = e.writeScratch("output-*", nil); err == nil {
				err = copyFile(o.Path, o.Copy)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("cannot keep a copy of %s, which planning again may overwrite: %w", o.Path, err)
		}
		copies = append(copies, o)
	}
	return copies, nil
}

// putBack writes the outputs whose file differs from the copy. One that now has the approved
// content does not count: an apply job may start without the zip, and get it from the re-plan.
func putBack(outputs []output) (err error) {
	for _, o := range outputs {
		if now, unread := files.Hash(o.Path); unread == nil && (now == o.Hash || now == o.Approved && now != "") {
			continue
		}
		if failure := o.write(); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s is no longer the approved file, since planning again overwrote it and it cannot be put back: %w", o.Path, failure))
		}
	}
	return err
}

// write makes the file what its copy is.
func (o output) write() error {
	if o.Copy != "" {
		return copyFile(o.Copy, o.Path)
	}
	if err := os.Remove(o.Path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// copyFile writes into an existing file, which so keeps its mode, owner and links.
func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// When the backend does not take a state, Terraform writes it to errored.tfstate in the root module,
// over whatever is there. That may be the only copy of another project's state, even one that is
// being written at that moment. If it cannot write the file, it prints the state instead. So for
// as long as any apply runs, a directory has that name, and we give each printed state a file of its own.
const erroredName = "errored.tfstate"

// divertErrored puts the directory in place, and returns the function that takes it away. Each apply
// has an entry in it, so the last one to end removes it. If any of this fails, Terraform does as it would without us.
func (j job) divertErrored() (undo func()) {
	if j.Errored == "" {
		return func() {}
	}
	own, aside := filepath.Join(j.Errored, rand.Text()), ""
	if info, err := os.Lstat(j.Errored); err == nil && !info.IsDir() {
		aside = strings.TrimSuffix(j.Errored, ".tfstate") + "-earlier-" + strings.ToLower(rand.Text()[:8]) + ".tfstate"
		_ = os.Rename(j.Errored, aside)
	}
	if os.MkdirAll(own, 0o755) != nil {
		_ = os.MkdirAll(own, 0o755) // another apply was just removing it
	}
	return func() {
		_ = os.Remove(own)
		if info, err := os.Lstat(j.Errored); err == nil && info.IsDir() {
			_ = os.Remove(j.Errored)
		}
		// A link, unlike a rename, replaces nothing. The usual name is for pipelines that keep only that file.
		if aside != "" && os.Link(aside, j.Errored) == nil {
			_ = os.Remove(aside)
		} else if j.RescueTo != "" {
			_ = os.Link(j.RescueTo, j.Errored)
		}
	}
}

// rescue keeps the state, if that is what a line of Terraform's output holds. It runs in the
// supervisor, so that the state is kept even if tfreplan has been killed.
func (j job) rescue(line []byte) {
	var event struct{ State json.RawMessage }
	if j.RescueTo != "" && bytes.Contains(line, []byte(`"state":`)) && json.Unmarshal(line, &event) == nil && event.State != nil {
		if os.WriteFile(j.RescueTo, event.State, 0o600) != nil {
			_ = os.Remove(j.RescueTo) // half a state is of no use, and Rescued tries elsewhere
		}
	}
}

// Rescued returns the file that has the state which the last apply printed, or "" if it could be kept nowhere.
func (e *Engine) Rescued(printed []byte) string {
	path := e.rescueTo
	if _, err := os.Stat(path); err != nil && printed == nil {
		return ""
	} else if err != nil {
		if path, err = writeNew(os.TempDir(), "errored-*.tfstate", printed); err != nil {
			return ""
		}
	}
	absolute, _ := filepath.Abs(path) // it fails only without a working directory
	return absolute
}
