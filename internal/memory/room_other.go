//go:build !linux

package memory

// room reports no limit, since macOS and Windows do not enforce those of ulimit.
func room() (bytes int64, ok bool) { return 0, false }
