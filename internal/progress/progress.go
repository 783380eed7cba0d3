// Package progress keeps the ledger of a failed apply in a file, so that a later run can finish the plan.
package progress

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"

	"github.com/tfreplan/tfreplan/internal/ledger"
)

// Format is the version of the file.
const Format = 1

// maxSize is far above the progress of any plan that can be read.
const maxSize = 256 << 20

// Record is what the file holds: addresses and the state's version, and no value.
type Record struct {
	Format int `json:"format"`
	// Plan is the SHA-256 of the approved plan's file.
	Plan string `json:"plan"`
	ledger.Progress
	// Followed is set if an update that is left has to keep a value which changed after the approval.
	// The file does not hold that value, so a later run has to plan again to find it.
	Followed bool `json:"followed,omitempty"`
	// Files has the SHA-256 of each sealed file that the plan's own steps have changed, or "" for one that they removed.
	Files map[string]string `json:"files,omitempty"`
	// Ended, in place of all progress, says why the approval has ended. The state may not show that,
	// and Terraform would then apply the plan a second time.
	Ended string `json:"ended,omitempty"`
}

// File is the progress of one plan.
type File struct{ Path, Plan string }

// Read returns nil if there is no file. An error says why the one that is there does not count.
func (f File) Read() (*Record, error) {
	if info, err := os.Stat(f.Path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxSize) {
		return nil, errors.New("it is no file that tfreplan has written")
	}
	data, err := os.ReadFile(f.Path)
	var record Record
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case json.Unmarshal(data, &record) != nil || record.Format == 0:
		return nil, errors.New("it is empty, cut short, or no file that tfreplan has written")
	case record.Plan != f.Plan:
		return nil, errors.New("it is for another plan")
	case record.Format > Format:
		return nil, fmt.Errorf("it has format %d, and this tfreplan knows only %d", record.Format, Format)
	default:
		return &record, nil
	}
}

// Write replaces the file whole or not at all.
func (f File) Write(record Record) error {
	record.Format, record.Plan = Format, f.Plan
	data, _ := json.MarshalIndent(record, "", " ") // it holds only strings, numbers and bools
	return cmp.Or(os.MkdirAll(filepath.Dir(f.Path), 0o755), atomic.WriteFile(f.Path, bytes.NewReader(append(data, '\n'))))
}
