package files

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/tfreplan/tfreplan/internal/value"
)

// Lock waits until no other run in the directory may write one of the files, or uses one that this run may
// write. Two Atlantis projects can each build their own f.zip there, for example. waiting is told of a wait.
//
// Each path stands for an empty file in .terraform, whose lock ends with the process. They are taken in
// order, so two runs never wait for each other. Where they cannot be made, nothing else can be written either.
func (l *List) Lock(ctx context.Context, waiting func(path string)) (unlock func(), err error) {
	paths, writes := map[string]string{}, map[string]bool{}
	for _, f := range slices.Concat(l.Files, slices.Collect(maps.Values(l.archives))) {
		sum, _ := hashOf(strings.NewReader(f.Path))
		name := sum[:3] // paths may share a lock, which bounds the number of open files
		paths[name], writes[name] = f.Path, writes[name] || f.Kind == Archive || (f.Kind == Plain || f.Kind == Glob) && l.hasBuilder()
	}
	var held []*flock.Flock
	unlock = func() {
		for _, lock := range held {
			_ = lock.Close() // it ends with the process anyway
		}
	}
	dir := l.Resolve(filepath.Join(".terraform", "tfreplan-locks"))
	if len(paths) > 0 {
		_ = os.MkdirAll(dir, 0o777) // if this fails, so does each try
	}
	for _, name := range value.Names(paths) {
		lock := flock.New(filepath.Join(dir, name), flock.SetPermissions(0o666))
		try, wait := lock.TryRLock, lock.TryRLockContext
		if writes[name] {
			try, wait = lock.TryLock, lock.TryLockContext
		}
		if locked, err := try(); err == nil && !locked {
			waiting(paths[name])
			if _, err := wait(ctx, 100*time.Millisecond); err != nil {
				return unlock, err
			}
		}
		held = append(held, lock)
	}
	return unlock, nil
}
