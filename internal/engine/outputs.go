package engine

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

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

// Preserve copies some files, and returns the function that puts them back.
func (e *Engine) Preserve(paths []string) (func() error, error) {
	kept := map[string]string{}
	for _, path := range paths {
		kept[path] = ""
	}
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
